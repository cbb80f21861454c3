//! Orders moves that are meant to happen all at once, so that none overwrites what another has yet to read.

use crate::regalloc::program::{Location, Move, Register};
use smallvec::SmallVec;

/// Empties `moves`, whose destinations must differ. Each cycle is broken by way of `scratch`.
pub fn sequence(moves: &mut Vec<Move>, scratch: Register, mut emit: impl FnMut(Move)) {
    moves.retain(|pending| pending.to != pending.from);
    // Each of these waits for the next, which reads its destination.
    let mut waiting: SmallVec<[Move; 8]> = SmallVec::new();
    while let Some(next) = waiting.pop().or_else(|| moves.pop()) {
        if let Some(reader) = moves.iter().position(|other| other.from == next.to) {
            waiting.push(next);
            waiting.push(moves.swap_remove(reader));
            continue;
        }
        if let Some(first) = waiting.first_mut().filter(|first| first.from == next.to) {
            first.from = Location::Register(scratch);
            emit(Move { to: first.from, from: next.to });
        }
        emit(next);
    }
}
