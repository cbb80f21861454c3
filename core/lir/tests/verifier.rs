//! Each of the verifier's invariants, broken; and what the evaluator does where LIR is undefined.

use jitlab_lir::{Block, Function, Op, Terminator, Trap, Type, Value, evaluate, parse, verify};

/// `v0` is an `i64`, `v1` a `bool` and `v2` an `f64`. Lines are separated by `|`.
fn function(body: &str) -> Function {
    let prelude = "function \"f\"\nb0(v0: i64):\nv1 = eq v0, v0\nv2 = float 1.0";
    parse(&format!("{prelude}\n{}", body.replace('|', "\n"))).unwrap()
}

#[test]
fn a_broken_invariant_is_named() {
    for (body, problem) in [
        ("jump b0(v0)", "b0 leads to the entry"),
        ("return v2", "v2 is f64, but i64 is needed"),
        ("v3 = add v3, v0 | return v3", "no definition of v3 dominates this use"),
        ("v3 = fadd v2, v0 | return v0", "v0 is i64, but f64 is needed"),
        ("v3 = select.i64 v1, v0, v2 | return v0", "v2 is f64, but i64 is needed"),
        ("v3 = select.f64 v1, v0, v0 | return v0", "v3 is f64, but the operation gives i64"),
        ("store.u8 c0[v0], v1 | return v0", "v1 is bool, but i64 is needed"),
        ("branch v0, b1, b1 | b1: | return v0", "v0 is i64, but bool is needed"),
        ("branch v1, b1, b2 | b1: | v3 = int 1 | jump b2 | b2: | return v3", "no definition of v3 dominates this use"),
        ("return v3 | b1(v3: i64): | unreachable", "no definition of v3 dominates this use"),
        ("jump b1 | b1(v3: i64): | return v3", "b1 takes 1 arguments, but gets 0"),
        ("jump b1(v2) | b1(v3: i64): | return v3", "v2 is f64, but i64 is needed"),
        ("switch v0, []", "a switch needs an edge"),
        ("call 0x10(v1) | return v0", "a call cannot pass v1, a bool"),
        ("v3 = call.bool 0x10() | return v0", "a call cannot return a bool"),
        ("call 0x10(v0, v0, v0, v0, v0, v0, v0) | return v0", "a call passes at most six i64 and eight f64"),
        ("call 0x10() pure writes [c1] | return v0", "a pure call cannot write memory"),
        (
            "v3 = checked.add v0, v0, exit0 | return v3 | exit0: status 1 [v3]",
            "in exit0, no definition of v3 dominates this use",
        ),
        (
            "branch v1, b1, b2 | b1: | v3 = int 1 | guard.true v1, exit0 | jump b2 | b2: | leave exit0
             exit0: status 1 [v3, v0]",
            "in exit0, no definition of v3 dominates this use",
        ),
    ] {
        assert_eq!(verify(&function(body)).unwrap_err().problem, problem, "{body}");
    }
}

#[test]
fn an_error_quotes_the_instruction() {
    let error = verify(&function("v3 = not v0 | return v0")).unwrap_err();
    assert_eq!(error.to_string(), "invalid LIR in `f`, b0, `v3 = not v0`: v0 is i64, but bool is needed");
}

#[test]
fn what_the_text_form_cannot_express_is_refused_too() {
    let broken = |change: fn(&mut Function)| {
        let mut function = function("return v0");
        change(&mut function);
        verify(&function).unwrap_err().problem
    };
    assert_eq!(broken(|f| f.blocks.clear()), "there is no entry block");
    assert_eq!(broken(|f| _ = f.add_param(Function::ENTRY, Type::F64)), "entry parameter v3 is not i64");
    assert_eq!(broken(|f| f.blocks[0].terminator = Terminator::Return(Value(9))), "v9 does not exist");
    assert_eq!(broken(|f| f.blocks[0].insts[0].result = Some(Value(0))), "v0 is defined twice");
    assert_eq!(broken(|f| f.blocks[0].insts[0].result = None), "the result has no name");
    assert_eq!(
        broken(|f| f.blocks[0].terminator = Terminator::Jump(Block(7).into())),
        "b0 leads to b7, which does not exist"
    );
}

#[test]
fn neither_entry_of_an_irreducible_loop_dominates_the_other() {
    let text = "branch v1, b1, b2 | b1: | v3 = int 1 | jump b2 | b2: | branch v1, b1, b3 | b3: | return";
    verify(&function(&format!("{text} v0"))).unwrap();
    verify(&function(&format!("{text} v3"))).unwrap_err();
}

#[test]
fn unreachable_blocks_are_ignored() {
    verify(&function("return v0 | b1: | v3 = add v3, v2 | return v1")).unwrap();
}

#[test]
fn a_long_chain_of_branches_to_one_block_needs_no_deep_stack() {
    let mut function = function("jump b2 | b1: | return v0 | b2: | unreachable");
    for _ in 0..100_000 {
        let next = function.add_block(false);
        let last = Block(next.0 - 1);
        function.append(last, Op::Int(1));
        function.block_mut(last).terminator = Terminator::Branch(Value(1), [next.into(), Block(1).into()]);
    }
    verify(&function).unwrap();
}

#[test]
fn the_evaluator_traps_where_lir_is_undefined() {
    for (body, trap) in [
        ("v3 = sub v0, v0 | v4 = rem v0, v3 | return v4", Trap::Division(Block(0))),
        ("v3 = load.u32 c0[v0] | return v3", Trap::Misaligned(Block(0))),
        ("jump b1 | b1: | unreachable", Trap::Unreachable(Block(1))),
    ] {
        // SAFETY: the one load is refused before it happens.
        assert_eq!(unsafe { evaluate(&function(body), &[2]) }, Err(trap));
    }
}
