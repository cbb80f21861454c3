//! Runs the code for the cases that are particular to this back end's algorithms.

use jitlab_machine::{CodeMemory, LirCodeGen};
use std::fmt::Write;

/// Compiles a function of two integers, which may touch memory only through its first.
fn compile(body: &str) -> impl Fn(i64, i64) -> i64 + use<> {
    let function = jitlab_lir::parse(&format!("function \"test\"\nb0(v0: i64, v1: i64):\n{body}")).unwrap();
    jitlab_lir::verify(&function).unwrap();
    let mut memory = CodeMemory::new(1 << 22).unwrap();
    let code = jitlab_ir::Ir::default().compile(&function, memory.reach()).unwrap();
    let code = memory.install(code).unwrap();
    move |a, b| {
        assert!(memory.used() >= code.size, "the closure owns the memory that it runs");
        // SAFETY: the function has two parameters, and each test passes a pointer that is valid for what it does.
        unsafe { std::mem::transmute::<*const u8, extern "C" fn(i64, i64) -> i64>(code.entry)(a, b) }
    }
}

/// Each power of two with its neighbours, in both signs.
fn edge_values() -> impl Iterator<Item = i64> {
    (0..64).flat_map(|bit| [-1, 0, 1].map(|step| (1_i64 << bit).wrapping_add(step))).flat_map(|x| [x, x.wrapping_neg()])
}

#[test]
fn division_by_a_constant_is_exact_next_to_every_multiple_tried() {
    for divisor in edge_values().chain(-100..100).chain([139_968, 1_000_000_007]).filter(|&divisor| divisor != 0) {
        let [div, rem] = ["div", "rem"].map(|op| compile(&format!("v2 = int {divisor}\nv3 = {op} v0, v2\nreturn v3")));
        let multiples = edge_values().map(|x| x.wrapping_div(divisor).wrapping_mul(divisor));
        for x in multiples.flat_map(|x| [x.wrapping_sub(1), x, x.wrapping_add(1)]) {
            if let Some(quotient) = x.checked_div(divisor) {
                assert_eq!((div(x, 0), rem(x, 0)), (quotient, x % divisor), "{x} / {divisor}");
            }
        }
    }
}

#[test]
fn division_is_exact_on_both_sides_of_the_32_bit_shortcut() {
    let [div, rem] = ["div", "rem"].map(|op| compile(&format!("v2 = {op} v0, v1\nreturn v2")));
    for (x, y) in edge_values().flat_map(|x| edge_values().map(move |y| (x, y))) {
        if let Some(quotient) = x.checked_div(y) {
            assert_eq!((div(x, y), rem(x, y)), (quotient, x % y), "{x} / {y}");
        }
    }
}

#[test]
fn count_updated_in_place_is_tested_as_a_whole_word() {
    for (step, tested, against) in [(-1, "v4", 0), (-1, "v2", 1), (-3, "v4", 0), (-1, "v2", 0), (1, "v4", 0)] {
        let run = compile(&format!(
            "v2 = load.u32 c0[v0]\nv3 = int {step}\nv4 = add v2, v3\nstore.u32 c0[v0], v4
            v5 = int {against}\nv6 = eq {tested}, v5\nbranch v6, b1, b2\nb1:\nreturn v1\nb2:\nreturn v5"
        ));
        for old in [0, 1, 2, 3, u32::MAX] {
            let (mut count, new) = (old, i64::from(old) + step);
            let is_equal = against == if tested == "v4" { new } else { old.into() };
            assert_eq!(run(&raw mut count as i64, 7) == 7, is_equal, "{old} + {step}");
            assert_eq!(count, new as u32);
        }
    }
}

#[test]
fn threaded_branch_on_a_tag_goes_where_each_path_would() {
    let run = compile(
        "v2 = int 0\nv3 = int 260\nv4 = lt v0, v2\nbranch v4, b1(v3), b1(v1)
        b1(v5: i64):\nv6 = int 256\nv7 = and v5, v6\nv8 = ne v7, v2\nbranch v8, b2, b3
        b2:\nreturn v6\nb3:\nreturn v2",
    );
    assert_eq!([run(-1, 4), run(1, 4), run(1, 257)], [256, 0, 256]);
}

#[test]
fn cycle_may_lose_the_entry_that_came_first_in_the_source() {
    let run = compile(
        "v2 = bool false\nbranch v2, b1, b2
        b1:\nv3 = load.i64 c0[v0]\nv4 = mul v3, v3\nstore.i64 c0[v0], v4\nv5 = lt v4, v1\nbranch v5, b2, b3
        b2:\nv6 = load.i64 c1[v0 + 8]\nstore.i64 c0[v0 + 16], v6\njump b1
        b3:\nreturn v4",
    );
    let mut cells = [3_i64, 5, 0];
    assert_eq!(run(cells.as_mut_ptr() as i64, 50), 81);
    assert_eq!(cells, [81, 5, 5]);
}

/// No phase may recurse along a chain of values or of blocks.
#[test]
fn very_long_function_compiles_on_a_small_stack() {
    const STEPS: i64 = 5000;
    let mut body = String::from("store.i64 c0[v0], v1\nv2 = load.i64 c0[v0]\n");
    for step in 0..STEPS {
        let [x, c, less, flipped, next] = [2, 3, 4, 5, 6].map(|offset| format!("v{}", 4 * step + offset));
        let (cold, join) = (2 * step + 1, 2 * step + 2);
        writeln!(body, "{c} = int {step}\n{less} = lt v1, {c}\n{flipped} = xor {x}, {c}").unwrap();
        writeln!(body, "branch {less}, b{cold}, b{join}\nb{cold} cold:\nstore.i64 c0[v0], {c}\njump b{join}").unwrap();
        writeln!(body, "b{join}:\n{next} = add {flipped}, v1").unwrap();
    }
    writeln!(body, "return v{}", 4 * STEPS + 2).unwrap();
    let run = move || compile(&body)(&mut 0_i64 as *mut i64 as i64, 9);
    let result = std::thread::Builder::new().stack_size(1 << 18).spawn(run).unwrap().join().unwrap();
    assert_eq!(result, (0..STEPS).fold(9, |x, step| (x ^ step) + 9));
}
