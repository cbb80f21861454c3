//! What the header of an image tells: its format and size, and the IPTC records in a JPEG.

mod formats;
mod iptc;
mod jpeg;

use jitlab_vm::builtin::{Library, OrFalse};
use jitlab_vm::{Array, Engine, Level, Ref, Result, Str, Vm, builtin, builtins};

use self::formats::{FORMATS, Format, Size};
use crate::file::streams::read_file;
use crate::running::{running_name, value_error};

pub(crate) static LIBRARIES: &[&Library] = &[&LIBRARY, &iptc::LIBRARY];

static LIBRARY: Library = Library {
    functions: builtins![getimagesize, getimagesizefromstring, image_type_to_mime_type, image_type_to_extension],
    start,
    ..Library::EMPTY
};

/// A file that is shorter, and not recognized, counts as one that could not be read.
const LONGEST_SIGNATURE: usize = 12;

fn start(engine: &mut Engine) {
    engine.define("IMAGETYPE_UNKNOWN", 0_i64);
    for (number, format) in numbered_formats() {
        engine.define(format!("IMAGETYPE_{}", format.name), number);
        if format.name == "JPC" {
            engine.define("IMAGETYPE_JPEG2000", number);
        }
    }
    engine.define("IMAGETYPE_COUNT", FORMATS.len() + 1);
}

fn numbered_formats() -> impl Iterator<Item = (i64, &'static Format)> {
    (1..).zip(&FORMATS)
}

fn format_numbered(image_type: i64) -> Option<&'static Format> {
    numbered_formats().find(|&(number, _)| number == image_type).map(|(_, format)| format)
}

#[builtin(pure)]
fn image_type_to_mime_type(image_type: i64) -> Str {
    format_numbered(image_type).map_or(formats::BYTES, |format| format.mime_type).into()
}

#[builtin(pure)]
fn image_type_to_extension(image_type: i64, #[default(true)] include_dot: bool) -> OrFalse<Str> {
    let dot = if include_dot { "." } else { "" };
    OrFalse(format_numbered(image_type).map(|format| format!("{dot}{}", format.extension).into()))
}

fn describe(number: i64, format: &Format, size: Size) -> Array {
    let Size { width, height, bits, channels } = size;
    let mut fields = Array::from_iter([width.into(), height.into(), number]);
    fields.push(Str::from(format!("width=\"{width}\" height=\"{height}\"")));
    for (name, count) in [("bits", bits), ("channels", channels)].into_iter().filter(|&(_, count)| count != 0) {
        fields.insert_named(name, i64::from(count));
    }
    fields.insert_named("mime", format.mime_type);
    fields.insert_named("width_unit", "px");
    fields.insert_named("height_unit", "px");
    fields
}

fn measure(vm: &mut Vm, image: &[u8], origin: &Str, image_info: Option<&Ref>) -> Result<OrFalse<Array>> {
    if let Some(image_info) = image_info {
        vm.assign_reference(image_info, jpeg::application_segments(image).into())?;
    }
    let has_signature = |(_, format): &(i64, &Format)| format.has_signature(image);
    let lacks_signature = |(_, format): &(i64, &Format)| format.signatures.is_empty();
    let signed = numbered_formats().find(has_signature);
    let mut candidates =
        signed.into_iter().chain(numbered_formats().filter(|it| signed.is_none() && lacks_signature(it)));
    let found = candidates.find_map(|(number, format)| Some(describe(number, format, (format.measure)(image)?)));
    if found.is_none() && signed.is_none() && image.len() < LONGEST_SIGNATURE {
        let message = format!("{}(): Error reading from {origin}!", running_name(vm));
        vm.raise(Level::Notice, message)?;
    }
    Ok(OrFalse(found))
}

#[builtin]
fn getimagesize(vm: &mut Vm, filename: &Str, image_info: Option<&Ref>) -> Result<OrFalse<Array>> {
    if filename.contains(&0) {
        return Err(value_error(vm, 1, "must not contain any null bytes"));
    }
    match read_file(vm, filename, false)? {
        Some(image) => measure(vm, &image, filename, image_info),
        None => Ok(OrFalse(None)),
    }
}

#[builtin]
fn getimagesizefromstring(vm: &mut Vm, string: &Str, image_info: Option<&Ref>) -> Result<OrFalse<Array>> {
    measure(vm, string, string, image_info)
}
