//! Makes a terminating PHP program from a seed, by expanding `grammar.txt`.
//!
//! Each program leaves out a random share of the grammar. Some then keep their types and stay in specialised code, and
//! others use one rare feature heavily.

use std::collections::BTreeMap;

const GRAMMAR: &str = include_str!("grammar.txt");
const PRELUDE: &str = include_str!("prelude.php");

/// Calls only go deeper, and only this deep, which with counted loops bounds the work.
const MAX_CALL_DEPTH: usize = 3;
const MAX_BLOCK_DEPTH: usize = 3;
const MAX_EXPRESSION_DEPTH: usize = 3;
const MAX_FUNCTIONS: usize = 10;

/// SplitMix64, so that a seed means the same program whatever the dependencies' versions.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }
}

/// Where in the program a rule is being expanded.
#[derive(Clone, Copy, Default)]
struct Context {
    /// The number of the function, or zero in top-level code.
    function: usize,
    /// Whether there are several variables of each kind. With only its parameters a function is small enough to inline.
    is_wide: bool,
    calls: usize,
    blocks: usize,
    loops: usize,
    expressions: usize,
}

struct Generator {
    random: Random,
    rules: BTreeMap<&'static str, Vec<&'static str>>,
    /// The kind and the call depth of each function so far.
    functions: Vec<(&'static str, usize)>,
    definitions: String,
}

pub fn program(seed: u64) -> String {
    let mut random = Random(seed);
    let rules = some_rules(&mut random);
    let mut generator = Generator { random, rules, functions: Vec::new(), definitions: String::new() };
    let main = generator.expand("`main`", Context { is_wide: true, ..Context::default() });
    let overriding = |suffix: &str| -> String {
        let methods = (1..).zip(&generator.functions).filter(|(_, (kind, _))| *kind == "method");
        methods.map(|(number, _)| format!("use Method{number}{suffix};\n")).collect()
    };
    let prelude =
        PRELUDE.replace("// Box's methods\n", &overriding("")).replace("// Crate's methods\n", &overriding("Again"));
    format!("<?php\n{}{}{main}\n", generator.definitions, prelude.trim_start_matches("<?php"))
}

fn some_rules(random: &mut Random) -> BTreeMap<&'static str, Vec<&'static str>> {
    let (mut rules, mut name) = (BTreeMap::<_, Vec<_>>::new(), "");
    let percent_kept = [15, 30, 60, 100][random.below(4)];
    for line in GRAMMAR.lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
        match line.strip_prefix("  ") {
            None => name = line,
            Some(choice) => {
                let choices = rules.entry(name).or_default();
                if let Some(choice) = choice.strip_prefix("| ") {
                    choices.push(choice);
                } else if random.below(100) < percent_kept {
                    choices.push(choice.strip_prefix("? ").expect("a choice starts with | or ?"));
                }
            }
        }
    }
    rules
}

impl Generator {
    fn expand(&mut self, text: &'static str, context: Context) -> String {
        let mut output = String::new();
        for (index, piece) in text.split('`').enumerate() {
            output += &if index % 2 == 0 { piece.replace("\\n", "\n") } else { self.placeholder(piece, context) };
        }
        output
    }

    fn placeholder(&mut self, name: &'static str, context: Context) -> String {
        match name {
            "#" => self.random.below(if context.is_wide { 2 } else { 1 }).to_string(),
            "digit" => self.random.below(10).to_string(),
            "counter" => format!("$k{}", context.blocks),
            "number" => context.function.to_string(),
            "locals" if !context.is_wide => String::new(),
            "leave-loop" if context.loops == 0 => ";".to_owned(),
            "leave-loop" => {
                format!("{} {};", ["break", "continue"][self.random.below(2)], 1 + self.random.below(context.loops))
            }
            "block" => self.block(context),
            "loop-block" => self.block(Context { loops: context.loops + 1, ..context }),
            "closed-block" => self.block(Context { loops: 0, ..context }),
            _ => match name.strip_prefix('@') {
                Some(kind) => self.function(kind, context).to_string(),
                None => self.rule(name, context),
            },
        }
    }

    fn rule(&mut self, name: &str, context: Context) -> String {
        let may_call = context.calls < MAX_CALL_DEPTH
            && self.functions.len() < MAX_FUNCTIONS + 6 * usize::from(context.calls == 0);
        let may_nest = context.blocks + context.calls.min(1) < MAX_BLOCK_DEPTH;
        let fits = |choice: &&str| (may_call || !choice.contains("`@")) && (may_nest || !choice.contains("block`"));
        let choices = self.rules.get(name).unwrap_or_else(|| panic!("no rule is named {name}"));
        let fitting: Vec<_> = choices.iter().copied().filter(fits).collect();
        let is_deep = context.expressions > 1 + self.random.below(MAX_EXPRESSION_DEPTH);
        let is_recursive = choices.iter().any(|choice| choice.contains(&format!("`{name}`")));
        let choice = if fitting.is_empty() || (is_deep && is_recursive) {
            choices[0]
        } else {
            fitting[self.random.below(fitting.len())]
        };
        self.expand(choice, Context { expressions: context.expressions + usize::from(is_recursive), ..context })
    }

    fn block(&mut self, context: Context) -> String {
        let most = if !context.is_wide {
            2
        } else if context.blocks == 0 {
            8
        } else {
            3
        };
        let inner = Context { blocks: context.blocks + 1, expressions: 0, ..context };
        let statements: String = (0..=self.random.below(most)).map(|_| self.rule("statement", inner) + "\n").collect();
        format!("\n{statements}")
    }

    /// The number of a function of this kind, old or new, that is deeper than the caller.
    fn function(&mut self, kind: &'static str, caller: Context) -> usize {
        let old = self.functions.iter().position(|&(other, depth)| other == kind && depth > caller.calls);
        if let Some(index) = old.filter(|_| self.random.below(2) == 0) {
            return index + 1;
        }
        self.functions.push((kind, caller.calls + 1));
        let is_wide = self.random.below(caller.calls + 1) == 0;
        let context =
            Context { function: self.functions.len(), is_wide, calls: caller.calls + 1, ..Context::default() };
        let definition = self.rule(&format!("define-{kind}"), context);
        self.definitions += &(definition + "\n");
        context.function
    }
}
