//! Strings: appending in place, sharing and hashing.

use jitlab_runtime::Str;

#[test]
fn appending_keeps_the_hash_current_and_leaves_copies_alone() {
    let (mut text, mut model, mut copies) = (Str::empty(), Vec::new(), Vec::new());
    for step in 0..300_usize {
        let piece = vec![step as u8; step * 7 % 41];
        text.push_bytes(&piece);
        model.extend(piece);
        assert_eq!(text.hash_code(), Str::from(&model[..]).hash_code());
        if step % 17 == 0 {
            copies.push((text.clone(), model.len()));
        }
    }
    assert_eq!(&*text, model);
    copies.iter().for_each(|(copy, len)| assert_eq!(**copy, model[..*len]));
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
