//! Arrays, checked against a list of pairs under seeded random changes.

use jitlab_runtime::array::Cursor;
use jitlab_runtime::{Array, Key, Str, Value};

#[derive(Clone, Debug, PartialEq)]
enum ModelKey {
    Int(i64),
    Name(String),
}

#[derive(Clone, Default)]
struct Model {
    pairs: Vec<(ModelKey, i64)>,
    next_index: i64,
}

impl Model {
    fn insert(&mut self, key: ModelKey, value: i64) {
        if let ModelKey::Int(index) = key {
            self.next_index = self.next_index.max(index + 1);
        }
        match self.pairs.iter_mut().find(|pair| pair.0 == key) {
            Some(pair) => pair.1 = value,
            None => self.pairs.push((key, value)),
        }
    }

    fn pop(&mut self) -> Option<i64> {
        let (key, value) = self.pairs.pop()?;
        self.next_index -= i64::from(key == ModelKey::Int(self.next_index - 1));
        Some(value)
    }

    fn splice(&mut self, start: usize, end: usize, replacement: &[i64]) -> Vec<i64> {
        let replacement = replacement.iter().map(|&value| (ModelKey::Int(0), value));
        let removed = self.pairs.splice(start..end, replacement).map(|pair| pair.1).collect();
        self.next_index = 0;
        for (key, _) in &mut self.pairs {
            if let ModelKey::Int(index) = key {
                *index = self.next_index;
                self.next_index += 1;
            }
        }
        removed
    }
}

fn int(value: &Value) -> i64 {
    value.as_int().expect("the tests store integers")
}

fn with_key<R>(key: &ModelKey, use_key: impl FnOnce(Key) -> R) -> R {
    match key {
        ModelKey::Int(index) => use_key(Key::Int(*index)),
        ModelKey::Name(name) => use_key(Key::Str(&name.as_str().into())),
    }
}

fn assert_matches(array: &Array, model: &Model, seed: u64) {
    let pairs = array.iter().map(|(key, value)| match key {
        Key::Int(index) => (ModelKey::Int(index), int(value)),
        Key::Str(name) => (ModelKey::Name(name.to_string()), int(value)),
    });
    assert_eq!(pairs.collect::<Vec<_>>(), model.pairs, "seed {seed}");
    assert_eq!(array.len(), model.pairs.len(), "seed {seed}");
    for (key, value) in &model.pairs {
        assert_eq!(with_key(key, |key| array.get(key).map(int)), Some(*value), "seed {seed}");
    }
}

#[test]
fn random_changes_agree_with_the_model_and_leave_copies_alone() {
    for seed in 0..200_u64 {
        let mut state = seed;
        let mut below = |limit: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) as usize % limit
        };
        let (mut array, mut model) = (Array::new(), Model::default());
        let mut copy = (array.clone(), model.clone());
        for value in 0..150 {
            // Even seeds use no names, and so stay packed for longer.
            let key = match below(3) {
                0 if seed % 2 == 1 => ModelKey::Name(format!("k{}", below(12))),
                _ => ModelKey::Int(below(model.pairs.len() + 4) as i64),
            };
            match below(16) {
                0..=4 => {
                    array.push(value);
                    model.insert(ModelKey::Int(model.next_index), value);
                }
                5..=8 => {
                    with_key(&key, |key| array.insert(key, value));
                    model.insert(key, value);
                }
                9..=11 => {
                    let expected = model.pairs.iter().position(|pair| pair.0 == key).map(|at| model.pairs.remove(at).1);
                    assert_eq!(with_key(&key, |key| array.remove(key)).as_ref().map(int), expected);
                }
                12 => assert_eq!(array.pop().as_ref().map(int), model.pop()),
                13 if !array.is_empty() => assert_eq!(array.shift().as_ref().map(int), model.splice(0, 1, &[]).pop()),
                14 => {
                    let start = below(array.len() + 1);
                    let (end, added) = (array.len().min(start + below(3)), vec![value; below(3)]);
                    let removed = array.splice(start..end, added.iter().map(|&value| value.into()));
                    assert_eq!(removed.values().map(int).collect::<Vec<_>>(), model.splice(start, end, &added));
                }
                _ => copy = (array.clone(), model.clone()),
            }
            assert_matches(&array, &model, seed);
            assert_matches(&copy.0, &copy.1, seed);
        }
    }
}

#[test]
fn only_a_canonical_integer_string_is_an_integer_key() {
    assert_eq!(Key::from(&Str::from("-9223372036854775807")), Key::Int(-i64::MAX));
    for text in ["07", "-0", "+7", "7 ", "7.0", "", "9223372036854775808"] {
        assert!(matches!(Key::from(&Str::from(text)), Key::Str(_)), "{text}");
    }
}

#[test]
fn nothing_can_be_appended_after_the_greatest_index() {
    let mut array = Array::new();
    array.insert(i64::MAX, 1_i64);
    assert!(!array.push(2_i64));
}

#[test]
fn a_cursor_stays_on_its_element_through_copies_renumbering_and_growth() {
    let mut array: Array = (0..8_i64).collect();
    let cursor = Cursor::new(&mut array);
    cursor.set(&mut array, 5);
    let _shared = array.clone();
    let changes: [fn(&mut Array); 5] = [
        |array| drop(array.shift()),
        |array| drop(array.splice(0..1, [Value::NULL, Value::NULL, Value::NULL])),
        |array| drop(array.remove(1_i64)),
        |array| array.insert_named("name", 9_i64),
        |array| (0..100).for_each(|_| array.insert_named(&format!("k{}", array.len()), 9_i64)),
    ];
    for change in changes {
        change(&mut array);
        assert_eq!(array.next_from(cursor.position(&array)).map(|(_, value)| int(value)), Some(5));
    }
}
