//! Arrays, checked against a list of pairs under seeded random changes.

mod seeded;

use jitlab_runtime::array::Cursor;
use jitlab_runtime::{Array, Key, Str, Value};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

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

    fn remove(&mut self, key: &ModelKey) -> Option<i64> {
        let position = self.pairs.iter().position(|pair| pair.0 == *key)?;
        Some(self.pairs.remove(position).1)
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

fn assert_matches(array: &Array, model: &Model) {
    let pairs = array.iter().map(|(key, value)| match key {
        Key::Int(index) => (ModelKey::Int(index), int(value)),
        Key::Str(name) => (ModelKey::Name(name.to_string()), int(value)),
    });
    assert_eq!(pairs.collect::<Vec<_>>(), model.pairs);
    assert_eq!(array.len(), model.pairs.len());
    for (key, value) in &model.pairs {
        assert_eq!(with_key(key, |key| array.get(key).map(int)), Some(*value));
    }
}

/// An index is chosen near the array's keys, whatever its length has come to be.
#[derive(Clone, Debug)]
enum KeyChoice {
    Near(Index),
    Name(u8),
}

impl KeyChoice {
    fn resolve(&self, model: &Model) -> ModelKey {
        match self {
            Self::Near(index) => ModelKey::Int(index.index(model.pairs.len() + 4) as i64),
            Self::Name(number) => ModelKey::Name(format!("k{number}")),
        }
    }
}

#[derive(Clone, Debug)]
enum Change {
    Push,
    Insert(KeyChoice),
    Remove(KeyChoice),
    Pop,
    Shift,
    Splice { start: Index, removed: usize, added: usize },
    Share,
}

fn changes(keys: BoxedStrategy<KeyChoice>) -> impl Strategy<Value = Vec<Change>> {
    let splice = (any::<Index>(), 0..3_usize, 0..3_usize);
    let change = prop_oneof![
        5 => Just(Change::Push),
        4 => keys.clone().prop_map(Change::Insert),
        3 => keys.prop_map(Change::Remove),
        1 => Just(Change::Pop),
        1 => Just(Change::Shift),
        1 => splice.prop_map(|(start, removed, added)| Change::Splice { start, removed, added }),
        1 => Just(Change::Share),
    ];
    vec(change, 0..150)
}

fn indices() -> BoxedStrategy<KeyChoice> {
    any::<Index>().prop_map(KeyChoice::Near).boxed()
}

fn indices_and_names() -> BoxedStrategy<KeyChoice> {
    prop_oneof![2 => indices(), 1 => (0..12_u8).prop_map(KeyChoice::Name)].boxed()
}

/// Makes each change to an array and to the model. A copy that shared the array before must stay as it was.
fn assert_changes_agree(changes: &[Change]) {
    let mut array = Array::new();
    let mut model = Model::default();
    let mut copy = (array.clone(), model.clone());
    for (value, change) in (0..).zip(changes) {
        match change {
            Change::Push => {
                array.push(value);
                model.insert(ModelKey::Int(model.next_index), value);
            }
            Change::Insert(key) => {
                let key = key.resolve(&model);
                let is_new = with_key(&key, |key| array.get(key).is_none());
                with_key(&key, |key| array.insert(key, value));
                // As in PHP, a packed array counts on from its last element, even if it once had later ones.
                if is_new && array.is_packed() {
                    model.next_index = 0;
                }
                model.insert(key, value);
            }
            Change::Remove(key) => {
                let key = key.resolve(&model);
                let removed = with_key(&key, |key| array.remove(key));
                assert_eq!(removed.as_ref().map(int), model.remove(&key));
            }
            Change::Pop => assert_eq!(array.pop().as_ref().map(int), model.pop()),
            Change::Shift if array.is_empty() => {}
            Change::Shift => assert_eq!(array.shift().as_ref().map(int), model.splice(0, 1, &[]).pop()),
            Change::Splice { start, removed, added } => {
                let start = start.index(array.len() + 1);
                let end = array.len().min(start + removed);
                let added = vec![value; *added];
                let removed = array.splice(start..end, added.iter().map(|&value| value.into()));
                assert_eq!(removed.values().map(int).collect::<Vec<_>>(), model.splice(start, end, &added));
            }
            Change::Share => copy = (array.clone(), model.clone()),
        }
        assert_matches(&array, &model);
        assert_matches(&copy.0, &copy.1);
    }
}

proptest! {
    #![proptest_config(seeded::config())]

    #[test]
    fn an_array_that_starts_packed_agrees_with_the_model(changes in changes(indices())) {
        assert_changes_agree(&changes);
    }

    #[test]
    fn an_array_with_names_agrees_with_the_model(changes in changes(indices_and_names())) {
        assert_changes_agree(&changes);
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
