//! Each optimization of the graph as a snapshot, beside a twin in which it must not fire.

use insta::assert_snapshot;

fn optimize(body: &str) -> String {
    let function = jitlab_lir::parse(&format!("function \"test\"\n{body}")).unwrap();
    jitlab_lir::verify(&function).unwrap();
    jitlab_ir::dump(&function, Default::default())
}

/// `(x + 3) op 4`, and the same sum once more with its operands swapped.
fn constant_chain(op: &str) -> String {
    optimize(&format!(
        "b0(v0: i64):
            v1 = int 3
            v2 = int 4
            v3 = add v0, v1
            v4 = {op} v3, v2
            v5 = add v1, v0
            v6 = {op} v5, v2
            v7 = and v4, v6
            return v7"
    ))
}

#[test]
fn constants_combine_and_equal_values_are_one_node() {
    assert_snapshot!(constant_chain("sub"), @"
    b0:
        n0 = parameter.0
        n1 = add(n0, -1)
        return(n1)
    ");
}

#[test]
fn constants_of_different_operations_stay_apart() {
    assert_snapshot!(constant_chain("xor"), @"
    b0:
        n0 = parameter.0
        n1 = add(n0, 3)
        n2 = xor(n1, 4)
        return(n2)
    ");
}

fn float_division(divisor: &str) -> String {
    optimize(&format!(
        "b0(v0: i64):
            v1 = from_bits v0
            v2 = float {divisor}
            v3 = fdiv v1, v2
            v4 = to_bits v3
            return v4"
    ))
}

#[test]
fn float_division_by_a_power_of_two_multiplies() {
    assert_snapshot!(float_division("8.0"), @"
    b0:
        n0 = parameter.0
        n1 = floatfrombits(n0)
        n2 = fmul(n1, 0.125)
        n3 = floattobits(n2)
        return(n3)
    ");
}

#[test]
fn float_division_is_kept_when_the_reciprocal_is_inexact() {
    assert_snapshot!(float_division("10.0"), @"
    b0:
        n0 = parameter.0
        n1 = floatfrombits(n0)
        n2 = fdiv(n1, 10.0)
        n3 = floattobits(n2)
        return(n3)
    ");
}

fn remainder_compared_with(value: i64) -> String {
    optimize(&format!(
        "b0(v0: i64):
            v1 = int 2
            v2 = rem v0, v1
            v3 = int {value}
            v4 = eq v2, v3
            v5 = bool_to_int v4
            return v5"
    ))
}

#[test]
fn test_for_even_ignores_the_sign() {
    assert_snapshot!(remainder_compared_with(0), @"
    b0:
        n0 = parameter.0
        n1 = and(n0, 1)
        n2 = equal(n1, 0)
        n3 = booltoint(n2)
        return(n3)
    ");
}

#[test]
fn remainder_of_one_depends_on_the_sign() {
    assert_snapshot!(remainder_compared_with(1), @"
    b0:
        n0 = parameter.0
        n1 = shrunsigned(n0, 63)
        n2 = add(n0, n1)
        n3 = and(n2, -2)
        n4 = sub(n0, n3)
        n5 = equal(n4, 1)
        n6 = booltoint(n5)
        return(n6)
    ");
}

/// A store, a loop that holds `body`, and a load of what was stored.
fn store_loop_load(body: &str) -> String {
    optimize(&format!(
        "b0(v0: i64, v1: i64):
            store.i64 c0[v0], v1
            jump b1(v1)
        b1(v2: i64):
            v3 = load.i64 c1[v2]
            {body}
            v4 = eq v3, v0
            branch v4, b2, b1(v3)
        b2:
            v5 = load.i64 c0[v0]
            return v5"
    ))
}

#[test]
fn store_is_forwarded_through_a_loop_that_writes_elsewhere() {
    assert_snapshot!(store_loop_load("store.i64 c0[v0 + 8], v3\ncall v1() writes [c1]"), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        store.i64.c0+0(n0, n1)
        jump b1(n1)
    b1(n2):
        n3 = load.i64.c1+0(n2)
        store.i64.c0+8(n0, n3)
        call.c1(n1)
        n4 = equal(n0, n3)
        branch(n4) [b3, b2]
    b2:
        jump b1(n3)
    b3:
        return(n1)
    ");
}

#[test]
fn load_is_kept_after_a_loop_that_may_overwrite_it() {
    assert_snapshot!(store_loop_load("store.i64 c0[v3 + 8], v3"), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        store.i64.c0+0(n0, n1)
        jump b1(n1)
    b1(n2):
        n3 = load.i64.c1+0(n2)
        store.i64.c0+8(n3, n3)
        n4 = equal(n0, n3)
        branch(n4) [b3, b2]
    b2:
        jump b1(n3)
    b3:
        n5 = load.i64.c0+0(n0)
        return(n5)
    ");
}

fn two_stores(between: &str) -> String {
    optimize(&format!(
        "b0(v0: i64, v1: i64):
            v2 = lt v0, v1
            store.i64 c0[v0], v0
            {between}
            store.i64 c0[v0], v1
            store.i64 c0[v0], v1
            leave exit0
        exit0: status 1 []"
    ))
}

#[test]
fn overwritten_and_repeated_stores_are_dropped() {
    assert_snapshot!(two_stores(""), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        store.i64.c0+0(n0, n1)
        exit1
    ");
}

#[test]
fn store_is_kept_for_an_exit_to_see() {
    assert_snapshot!(two_stores("guard.true v2, exit0"), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        n2 = less(n0, n1)
        store.i64.c0+0(n0, n0)
        guard.true.exit1(n2)
        store.i64.c0+0(n0, n1)
        exit1
    ");
}

/// Guards on a tag in one arm of a branch, and after the join. `first` goes before the branch.
fn tag_guards(first: &str) -> String {
    optimize(&format!(
        "b0(v0: i64, v1: i64):
            v2 = load.u8 c0[v0]
            v3 = int 4
            v4 = eq v2, v3
            {first}
            v5 = lt v0, v1
            branch v5, b1, b2
        b1:
            guard.true v4, exit0
            jump b2
        b2:
            v6 = load.u8 c0[v0]
            v7 = lt v3, v6
            guard.false v7, exit0
            return v6
        exit0: status 1 []"
    ))
}

#[test]
fn guard_decides_the_guards_that_it_dominates() {
    assert_snapshot!(tag_guards("guard.true v4, exit0"), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        n2 = load.u8.c0+0(n0)
        n3 = equal(n2, 4)
        guard.true.exit1(n3)
        n4 = less(n0, n1)
        branch(n4) [b1, b2]
    b1:
        jump b3
    b2:
        jump b3
    b3:
        return(4)
    ");
}

#[test]
fn guard_in_one_arm_says_nothing_after_the_join() {
    assert_snapshot!(tag_guards(""), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        n2 = load.u8.c0+0(n0)
        n3 = less(n0, n1)
        branch(n3) [b1, b2]
    b1:
        n4 = equal(n2, 4)
        guard.true.exit1(n4)
        jump b3
    b2:
        jump b3
    b3:
        n5 = less(4, n2)
        guard.false.exit1(n5)
        return(n2)
    ");
}

fn step_after_test(step: i64) -> String {
    optimize(&format!(
        "b0(v0: i64, v1: i64):
            v2 = lt v0, v1
            guard.true v2, exit0
            v3 = int {step}
            v4 = checked.add v0, v3, exit0
            return v4
        exit0: status 1 []"
    ))
}

#[test]
fn counter_below_its_bound_cannot_overflow_by_one() {
    assert_snapshot!(step_after_test(1), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        n2 = less(n0, n1)
        guard.true.exit1(n2)
        n3 = add(n0, 1)
        return(n3)
    ");
}

#[test]
fn counter_below_its_bound_may_overflow_by_two() {
    assert_snapshot!(step_after_test(2), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        n2 = less(n0, n1)
        guard.true.exit1(n2)
        n3 = checked.add.exit1(n0, 2)
        return(n3)
    ");
}

/// A loop whose flag starts as `initial`, and changes only if it is not 1.
fn loop_with_flag(initial: i64) -> String {
    optimize(&format!(
        "b0(v0: i64):
            v1 = int {initial}
            v2 = int 1
            jump b1(v1)
        b1(v3: i64):
            v4 = eq v3, v2
            branch v4, b3(v3), b2
        b2:
            jump b3(v0)
        b3(v5: i64):
            v6 = call.i64 v0()
            v7 = eq v6, v0
            branch v7, b1(v5), b4
        b4:
            return v5"
    ))
}

#[test]
fn value_that_only_dead_code_changes_is_constant() {
    assert_snapshot!(loop_with_flag(1), @"
    b0:
        n0 = parameter.0
        jump b1
    b1:
        n1 = call(n0)
        n2 = equal(n0, n1)
        branch(n2) [b2, b3]
    b2:
        jump b1
    b3:
        return(1)
    ");
}

#[test]
fn value_that_live_code_changes_keeps_its_phi() {
    assert_snapshot!(loop_with_flag(0), @"
    b0:
        n0 = parameter.0
        jump b1(0)
    b1(n1):
        n2 = equal(n1, 1)
        branch(n2) [b2, b3]
    b2:
        jump b4(n1)
    b3:
        jump b4(n0)
    b4(n3):
        n4 = call(n0)
        n5 = equal(n0, n4)
        branch(n5) [b5, b6]
    b5:
        jump b1(n3)
    b6:
        return(n3)
    ");
}

/// A loop that computes `v1 op v2` behind a guard, from parameters that it passes round unchanged.
fn invariant(op: &str) -> String {
    optimize(&format!(
        "b0(v0: i64, v1: i64, v2: i64):
            jump b1(v1, v0)
        b1(v3: i64, v4: i64):
            v5 = call.i64 v0()
            v6 = lt v5, v2
            guard.true v6, exit0
            v7 = {op} v3, v2
            store.i64 c0[v5], v7
            v8 = add v4, v5
            jump b1(v3, v8)
        exit0: status 1 []"
    ))
}

#[test]
fn invariant_leaves_its_loop_and_so_do_redundant_and_dead_phis() {
    assert_snapshot!(invariant("mul"), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        n2 = parameter.2
        n3 = mul(n1, n2)
        jump b1
    b1:
        n4 = call(n0)
        n5 = less(n4, n2)
        guard.true.exit1(n5)
        store.i64.c0+0(n4, n3)
        jump b1
    ");
}

#[test]
fn division_stays_below_its_guard() {
    assert_snapshot!(invariant("div"), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        n2 = parameter.2
        jump b1
    b1:
        n3 = call(n0)
        n4 = less(n3, n2)
        guard.true.exit1(n4)
        n5 = div(n1, n2)
        store.i64.c0+0(n3, n5)
        jump b1
    ");
}

#[test]
fn value_sinks_into_the_only_path_that_needs_it() {
    let graph = optimize(
        "b0(v0: i64, v1: i64):
            v2 = mul v0, v1
            v3 = lt v0, v1
            branch v3, b1, b2
        b1 cold:
            return v2
        b2:
            return v0",
    );
    assert_snapshot!(graph, @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        n2 = less(n0, n1)
        branch(n2) [b1, b2]
    b1 cold:
        n3 = mul(n0, n1)
        return(n3)
    b2:
        return(n0)
    ");
}

/// A comparison with a fast and a slow path, then a branch on it. One arm returns `result`.
fn joined_comparison(result: &str) -> String {
    optimize(&format!(
        "b0(v0: i64, v1: i64):
            v2 = eq v0, v1
            v3 = bool true
            branch v2, b2(v3), b1
        b1:
            v4 = call.i64 v0()
            v5 = lt v4, v1
            jump b2(v5)
        b2(v6: bool):
            v7 = bool_to_int v6
            branch v6, b3, b4
        b3:
            return {result}
        b4:
            return v1"
    ))
}

#[test]
fn paths_that_join_only_to_branch_are_threaded() {
    assert_snapshot!(joined_comparison("v0"), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        n2 = equal(n0, n1)
        branch(n2) [b1, b2]
    b1:
        jump b4
    b2:
        n3 = call(n0)
        n4 = less(n3, n1)
        branch(n4) [b3, b5]
    b3:
        jump b4
    b4:
        return(n0)
    b5:
        return(n1)
    ");
}

#[test]
fn join_is_kept_when_its_value_has_another_use() {
    assert_snapshot!(joined_comparison("v7"), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        n2 = equal(n0, n1)
        branch(n2) [b1, b2]
    b1:
        jump b3(true)
    b2:
        n3 = call(n0)
        n4 = less(n3, n1)
        jump b3(n4)
    b3(n5: bool):
        branch(n5) [b4, b5]
    b4:
        n6 = booltoint(n5)
        return(n6)
    b5:
        return(n1)
    ");
}

/// `2 * i + 1`, after `i` has passed a bounds check.
fn child_index(length_width: &str) -> String {
    optimize(&format!(
        "b0(v0: i64, v1: i64):
            v2 = load.{length_width} c0[v0]
            v3 = ult v1, v2
            guard.true v3, exit0
            v4 = int 2
            v5 = checked.mul v1, v4, exit0
            v6 = int 1
            v7 = checked.add v5, v6, exit0
            return v7
        exit0: status 1 []"
    ))
}

#[test]
fn index_below_a_narrow_length_cannot_overflow() {
    assert_snapshot!(child_index("u32"), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        n2 = load.u32.c0+0(n0)
        n3 = below(n1, n2)
        guard.true.exit1(n3)
        n4 = shl(n1, 1)
        n5 = add(n4, 1)
        return(n5)
    ");
}

#[test]
fn index_below_any_word_keeps_its_checks() {
    assert_snapshot!(child_index("i64"), @"
    b0:
        n0 = parameter.0
        n1 = parameter.1
        n2 = load.i64.c0+0(n0)
        n3 = below(n1, n2)
        guard.true.exit1(n3)
        n4 = checked.add.exit1(n1, n1)
        n5 = checked.add.exit1(n4, 1)
        return(n5)
    ");
}
