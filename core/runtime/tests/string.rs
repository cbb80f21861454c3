//! Strings, checked against vectors of bytes under seeded random changes.

mod seeded;

use jitlab_runtime::Str;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

#[derive(Clone, Debug)]
enum Change {
    Append(Vec<u8>),
    AppendIfQuick(Vec<u8>),
    Overwrite(Index, u8),
    Reserve(usize),
    Shrink,
    Share,
}

fn change() -> impl Strategy<Value = Change> {
    // Long enough for each width of the copy, and to outgrow a block.
    let bytes = || vec(any::<u8>(), 0..70);
    prop_oneof![
        bytes().prop_map(Change::Append),
        bytes().prop_map(Change::AppendIfQuick),
        any::<(Index, u8)>().prop_map(|(index, byte)| Change::Overwrite(index, byte)),
        (0..5000_usize).prop_map(Change::Reserve),
        Just(Change::Shrink),
        Just(Change::Share),
    ]
}

/// Makes each change to a string and to the model. Copies that shared the string before must stay as they were.
fn assert_changes_agree(changes: Vec<Change>) {
    let mut text = Str::empty();
    let mut model = Vec::new();
    let mut copies = Vec::new();
    for change in changes {
        match change {
            Change::Append(bytes) => {
                text.push_bytes(&bytes);
                model.extend(bytes);
            }
            Change::AppendIfQuick(bytes) => {
                if text.push_few(&bytes) {
                    model.extend(bytes);
                }
            }
            Change::Overwrite(..) if model.is_empty() => {}
            Change::Overwrite(index, byte) => {
                *index.get_mut(text.bytes_mut()) = byte;
                *index.get_mut(&mut model) = byte;
            }
            Change::Reserve(spare) => text = Str::concat_with_room(&[&text], spare),
            Change::Shrink => text = text.shrunk(),
            Change::Share => copies.push((text.clone(), model.clone())),
        }
        assert_eq!(*text, model[..]);
        assert_eq!(text.hash_code(), Str::from(&model[..]).hash_code());
    }
    for (copy, bytes) in copies {
        assert_eq!(*copy, bytes[..]);
    }
}

proptest! {
    #![proptest_config(seeded::config())]

    #[test]
    fn a_string_and_its_hash_agree_with_the_model(changes in vec(change(), 0..60)) {
        assert_changes_agree(changes);
    }
}

#[test]
fn an_unshared_string_with_room_grows_in_place() {
    let mut text = Str::with_capacity(64);
    let address = text.address();
    text.push_bytes(&[b'x'; 64]);
    assert_eq!(text.address(), address);
}

#[test]
fn the_preallocated_strings_never_change() {
    Str::byte(b'a').bytes_mut()[0] = b'b';
    Str::empty().push(b'b');
    assert_eq!((&*Str::byte(b'a'), &*Str::empty()), (&b"a"[..], &b""[..]));
}
