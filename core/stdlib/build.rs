//! Compiles the phrases of `strtotime` into a table, so that no program pays for compiling them.

#[expect(dead_code, reason = "the steps are for the reader of dates")]
#[path = "src/date/parse/grammar.rs"]
mod grammar;

use std::collections::HashMap;
use std::hash::Hash;
use std::path::Path;

use regex_automata::dfa::{Automaton, StartKind, dense};
use regex_automata::util::{start, syntax};
use regex_automata::{Anchored, MatchKind, nfa::thompson};

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    /// The first of the phrases that end here.
    phrase: Option<usize>,
    /// For each class of bytes.
    next: Vec<usize>,
}

fn main() {
    println!("cargo::rerun-if-changed=src/date/parse/grammar.rs");
    let (states, classes) = determinize();
    let states = minimize(states);
    let folder = std::env::var_os("OUT_DIR").expect("cargo names the folder");
    std::fs::write(Path::new(&folder).join("date_automaton.rs"), source(&states, &classes)).expect("it can be written");
}

fn expand(pattern: &str) -> String {
    let substitute = |pattern: String, &(name, part)| pattern.replace(&format!("<{name}>"), &format!("(?:{part})"));
    grammar::PARTS.iter().fold(pattern.to_owned(), substitute)
}

/// The states, of which the first is dead and the second the start, and the class of each byte.
fn determinize() -> (Vec<State>, Vec<u8>) {
    let patterns: Vec<_> = grammar::PHRASES.iter().map(|(pattern, _)| expand(pattern)).collect();
    let dfa = dense::Builder::new()
        .configure(dense::Config::new().match_kind(MatchKind::All).start_kind(StartKind::Anchored))
        .syntax(syntax::Config::new().unicode(false).utf8(false))
        .thompson(thompson::Config::new().utf8(false))
        .build_many(&patterns)
        .expect("the patterns are valid");
    let start = dfa.start_state(&start::Config::new().anchored(Anchored::Yes)).expect("there is an anchored start");
    let classes = dfa.byte_classes();
    let representatives: Vec<_> = classes.representatives(..).filter_map(|unit| unit.as_u8()).collect();

    let mut found = vec![dfa.next_eoi_state(start), start];
    let mut numbers = HashMap::from([(found[0], 0), (found[1], 1)]);
    let mut states = Vec::new();
    while let Some(&id) = found.get(states.len()) {
        // The crate reports a match one step late.
        let end = dfa.next_eoi_state(id);
        let matches = if dfa.is_match_state(end) { dfa.match_len(end) } else { 0 };
        let phrase = (0..matches).map(|index| dfa.match_pattern(end, index).as_usize()).min();
        let number = |byte: &u8| {
            *numbers.entry(dfa.next_state(id, *byte)).or_insert_with_key(|&next| {
                found.push(next);
                found.len() - 1
            })
        };
        states.push(State { phrase, next: representatives.iter().map(number).collect() });
    }
    (states, (0..=u8::MAX).map(|byte| classes.get(byte)).collect())
}

/// Numbers the distinct items in the order that they come, and counts them.
fn group<T: Eq + Hash>(items: impl Iterator<Item = T>) -> (Vec<usize>, usize) {
    let mut numbers = HashMap::new();
    let number = |item| {
        let unused = numbers.len();
        *numbers.entry(item).or_insert(unused)
    };
    (items.map(number).collect(), numbers.len())
}

/// Moore's algorithm. The crate's own would keep apart states that differ only in phrases that cannot win.
fn minimize(states: Vec<State>) -> Vec<State> {
    let (mut groups, mut count) = group(states.iter().map(|state| state.phrase));
    loop {
        let renumber =
            |state: &State| State { phrase: state.phrase, next: state.next.iter().map(|&to| groups[to]).collect() };
        let (finer, finer_count) = group(states.iter().map(renumber));
        if finer_count == count {
            let mut merged = Vec::new();
            for (state, &group) in states.iter().zip(&groups) {
                if group == merged.len() {
                    merged.push(renumber(state));
                }
            }
            return merged;
        }
        (groups, count) = (finer, finer_count);
    }
}

/// Classes that no state tells apart share a column.
fn source(states: &[State], classes: &[u8]) -> String {
    let column = |class| states.iter().map(|state| state.next[class]).collect::<Vec<_>>();
    let (columns, width) = group((0..states[0].next.len()).map(column));
    let row = |state: &State| {
        let mut row = vec![0; width];
        columns.iter().zip(&state.next).for_each(|(&column, &next)| row[column] = next);
        row
    };
    let rows: Vec<_> = states.iter().map(row).collect();
    let column_of_byte: Vec<_> = classes.iter().map(|&class| columns[usize::from(class)]).collect();
    let phrases: Vec<_> = states.iter().map(|state| state.phrase).collect();
    let count = states.len();
    format!(
        "static COLUMN: [u8; 256] = {column_of_byte:?};\n\
         static NEXT: [[u16; {width}]; {count}] = {rows:?};\n\
         static PHRASE: [Option<u8>; {count}] = {phrases:?};\n"
    )
}
