//! A switch for each pass and each family of folding rules. The code is right with any of them off.

jitlab_machine::options! {
    /// The tunables of the `ir` back end.
    pub struct Options {
        /// Evaluate operations on constants
        "ir-fold-constants" fold_constants: bool = true,
        /// Simplify integer arithmetic by its identities
        "ir-fold-integers" fold_integers: bool = true,
        /// Simplify float arithmetic and conversions, where that is exact
        "ir-fold-floats" fold_floats: bool = true,
        /// Simplify comparisons, negations and selects
        "ir-fold-conditions" fold_conditions: bool = true,
        /// Divide by a constant with multiplications and shifts
        "ir-fold-division" fold_division: bool = true,
        /// Compute equal operations on equal inputs once
        "ir-value-numbering" value_numbering: bool = true,
        /// Remove phis that hold one value
        "ir-phis" phis: bool = true,
        /// Remove loads and stores of what memory is known to hold
        "ir-forwarding" forwarding: bool = true,
        /// Use what earlier guards and branches have shown
        "ir-facts" facts: bool = true,
        /// Remove overflow checks that cannot fail
        "ir-overflow-checks" overflow_checks: bool = true,
        /// Remove guards and branches whose condition is constant
        "ir-branches" branches: bool = true,
        /// Let paths that join only to branch each branch for themselves
        "ir-threading" threading: bool = true,
        /// Find phis that stay constant round a loop
        "ir-sccp" sccp: bool = true,
        /// Remove stores that are overwritten unread
        "ir-dead-stores" dead_stores: bool = true,
        /// Remove loads, phis and pure calls whose value is unused
        "ir-dead-code" dead_code: bool = true,
        /// Move invariant computations out of loops
        "ir-hoisting" hoisting: bool = true,
        /// Fuse a load into the instruction that uses it
        "ir-load-fusion" load_fusion: bool = true,
        /// Add and scale inside addresses
        "ir-address-modes" address_modes: bool = true,
        /// Add a constant to a parameter anew for each use, instead of keeping the sum
        "ir-rematerialization" rematerialization: bool = true,
        /// Give a phi and its inputs one register and one slot
        "ir-coalescing" coalescing: bool = true,
        /// Spill a value once at its definition, where that runs less often
        "ir-spill-placement" spill_placement: bool = true,
        /// Remove moves into registers that nothing reads
        "ir-dead-moves" dead_moves: bool = true,
        /// Put a loop's test at its bottom
        "ir-loop-rotation" loop_rotation: bool = true,
        /// Lay out cold blocks last
        "ir-cold-layout" cold_layout: bool = true,
        /// Give jumps their two-byte form where it reaches
        "ir-short-jumps" short_jumps: bool = true,
        /// Verify the graph after each pass, and prove the register allocation
        "ir-verify" verify: bool = cfg!(debug_assertions),
    }
}
