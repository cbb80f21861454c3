//! Orders moves that are meant to happen all at once, so that none overwrites what another has yet to read.

use crate::program::{Location, Move, Register};

/// Empties `moves`, whose destinations must differ. Each cycle is broken by way of `scratch`.
pub fn sequence(moves: &mut Vec<Move>, scratch: Register, mut emit: impl FnMut(Move)) {
    moves.retain(|pending| pending.to != pending.from);
    while !moves.is_empty() {
        let before = moves.len();
        for index in (0..before).rev() {
            if moves.iter().all(|other| other.from != moves[index].to) {
                emit(moves.swap_remove(index));
            }
        }
        if moves.len() == before {
            // Only cycles are left, so exactly one move reads each source.
            let scratch = Location::Register(scratch);
            emit(Move { to: scratch, from: std::mem::replace(&mut moves[0].from, scratch) });
        }
    }
}
