//! Programs whose output is stored beside them, as PHP 8.5 printed it. Every engine must print the same.
//!
//! Each of `hazards/` gets hot and then does what a JIT is likely to get wrong. Each of `rules/` is the smallest
//! program that breaks if the engine forgets the rule that it is named for. Each of `features/` takes one
//! part of the language through hot code. Each of `miscompiles/` is of a kind that users of PHP's JIT have reported.
//! Those of `language/` and `library/` pin down what PHP does, and need not get hot.

use std::fs;
use std::path::{Path, PathBuf};

use crate::engines::{
    EAGER, HASTY, INTERPRETER, REFERENCE, STRESSED, STUBBORN, TRACING, TWO_TIERS, assert_prints,
    assert_prints_hot_or_cold, compilers,
};

pub fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/php").join(name)
}

fn check(folder: &Path, name: &str, manners: &[&str]) {
    let script = folder.join(name.replace('_', "-")).with_extension("php");
    let expected = fs::read(script.with_extension("out")).unwrap();
    for flags in [REFERENCE, INTERPRETER].into_iter().chain(compilers(manners).iter().map(String::as_str)) {
        assert_prints(&script, flags, &String::from_utf8_lossy(&expected));
    }
}

/// A module with a test for each program of the folder of the same name.
macro_rules! programs {
    ($folder:ident, $manners:expr, [$($name:ident),* $(,)?]) => {
        mod $folder {
            use super::*;

            $(#[test]
            fn $name() {
                check(&folder(stringify!($folder)), stringify!($name), &$manners);
            })*

            #[test]
            fn every_program_has_a_test() {
                let files = folder(stringify!($folder)).read_dir().unwrap().count();
                assert_eq!(files, 2 * [$(stringify!($name)),*].len());
            }
        }
    };
}

programs! { hazards, ["", EAGER, "--mode tracing"], [
    backtrace_inlined, closure_rebinding, copy_on_write, cycle_collection, deep_recursion, destructor_timing,
    division_by_zero, dynamic_variables, echo_shared_constants, error_handler_modifies, exception_inlined_finally,
    foreach_modified, func_get_args, generator_send_throw, globals_and_statics, goto_irreducible, int_min_division,
    magic_appears_late, megamorphic_calls, nan_comparisons, negative_zero_folding, numeric_strings, overflow_add_sub,
    overflow_inc_dec, overflow_mul_pow, packed_to_hash, phi_swaps, range_bits_modulo, range_loop_counters,
    readonly_properties, reference_mid_loop, register_pressure, shift_counts, silence_and_exit, strict_types,
    string_append_aliasing, string_offsets, type_checks_unions, typed_property_coercion, undefined_rare_path,
]}

programs! { rules, [EAGER, HASTY, STUBBORN, TRACING], [
    a_closure_is_released_by_a_site_that_also_calls_names,
    a_closure_made_without_a_frame_has_its_scope_and_captures,
    a_dead_variable_may_be_undefined_when_it_is_overwritten,
    a_loop_releases_a_dead_variable_only_once,
    a_property_kept_in_registers_may_be_a_float_or_a_string,
    a_result_that_is_only_sometimes_a_variable_does_not_take_its_count,
    a_side_trace_that_loops_back_into_a_call_passes_its_closure,
    a_variable_that_one_tier_left_undefined_is_assigned_by_the_other,
    a_write_goes_through_a_reference_from_offset_get,
    a_write_that_changes_nothing_unshares_the_array,
    adding_to_an_array_in_place_leaves_its_copies_alone,
    an_argument_keeps_its_value_when_its_variable_is_appended_to,
    an_array_that_becomes_shared_on_a_hot_path_is_copied,
    extra_arguments_are_released_before_this,
    operands_are_released_before_the_result_is_stored,
    two_warnings_of_one_instruction_both_reach_the_handler,
]}

programs! { features, [EAGER, HASTY, TRACING, &format!("{HASTY} {STRESSED}")], [
    camel_case_arguments, delegation_chains, deprecations, fibers, instanceof_by_name, late_static_types, lazy_objects,
    jump_tables, mixed_containers_and_keys, native_objects, property_hooks, shared_typed_references,
    short_lived_objects, unpacked_references, untyped_habits, weak_references, extra_arguments, loose_operands,
    results_of_assignments, arrays_drained_from_the_front, hot_handlers, rows_made_by_writing,
]}

programs! { miscompiles, ["", EAGER, "--mode tracing"], [
    comparison_with_the_largest_int, constant_switch_subject, generator_counter, int_returned_as_float_bits,
    loop_variable_after_a_rare_exit, nan_in_negations_and_maxima, private_property_of_a_parents_closure,
    property_hook_folded_away, property_once_passed_by_reference, ranges_of_masks, spills_in_a_cipher,
    stale_locals_in_catch, trait_in_two_classes, update_of_a_readonly_property,
]}

/// The scripts of one of the folders.
pub fn scripts(name: &str) -> Vec<PathBuf> {
    let files = folder(name).read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|it| it == "php")).collect()
}

fn check_hot_or_cold(name: &str) {
    let mut scripts = scripts(name);
    if !cfg!(feature = "sqlite") {
        scripts.retain(|script| !script.file_name().unwrap().as_encoded_bytes().starts_with(b"pdo-"));
    }
    if !cfg!(feature = "xml") {
        scripts.retain(|script| !script.file_name().unwrap().as_encoded_bytes().starts_with(b"xml-"));
    }
    assert!(!scripts.is_empty());
    let compiled = ["template", "ir"].map(|backend| format!("--backend {backend} {EAGER}"));
    for script in scripts {
        let expected = fs::read(script.with_extension("out")).unwrap();
        for flags in [REFERENCE, INTERPRETER, "", "--mode tracing", &compiled[0], &compiled[1]] {
            assert_prints_hot_or_cold(&script, flags, &String::from_utf8_lossy(&expected));
        }
    }
}

#[test]
fn the_language_does_what_php_does() {
    check_hot_or_cold("language");
}

#[test]
fn the_library_does_what_php_does() {
    check_hot_or_cold("library");
}

#[test]
fn the_hazards_survive_two_tiers_failing_guards_and_verification() {
    let tiers = format!("--backend {TWO_TIERS} --set promotion-threshold=50");
    for script in scripts("hazards") {
        let expected = fs::read(script.with_extension("out")).unwrap();
        for flags in [format!("{tiers} {STRESSED}"), format!("{tiers} --mode tracing")] {
            assert_prints(&script, &flags, &String::from_utf8_lossy(&expected));
        }
    }
}

#[test]
fn every_type_check_cache_gives_the_same_answers() {
    let script = folder("hazards").join("type-checks-unions.php");
    let expected = fs::read_to_string(script.with_extension("out")).unwrap();
    for cache in ["none", "slot", "name", "slot+name", "last-class"] {
        for backend in ["interp", "template", "ir", TWO_TIERS] {
            assert_prints(&script, &format!("--backend {backend} --set type-check-cache={cache}"), &expected);
        }
    }
}
