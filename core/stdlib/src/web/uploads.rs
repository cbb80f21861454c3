//! Forms with files: `$_FILES`, and the temporary files behind it.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use jitlab_vm::builtin::Library;
use jitlab_vm::request::settings::ValueType;
use jitlab_vm::{Array, Result, Str, Value, Vm, builtin, builtins};
use tempfile::TempPath;

use super::body::IsConsumed;
use super::input::{complain, finish};
use super::multipart::{self, Part, Parts};
use super::variables::{Variables, key_path, most_variables};
use crate::file::{as_path, checked_path, current_umask, path_text, reason, sys_get_temp_dir};
use crate::running::warn;
use crate::string::bytes::cut;

pub(super) static LIBRARY: Library = Library {
    functions: builtins![is_uploaded_file, move_uploaded_file],
    start: |engine| crate::define_all(engine, &ERRORS.map(|(name, error)| (name, error as i64))),
    ..Library::EMPTY
};

#[derive(Clone, Copy)]
enum UploadError {
    None = 0,
    LargerThanSetting = 1,
    LargerThanForm = 2,
    Partial = 3,
    NoFile = 4,
    NoFolder = 6,
    CannotWrite = 7,
    Extension = 8,
}

const ERRORS: [(&str, UploadError); 8] = [
    ("UPLOAD_ERR_OK", UploadError::None),
    ("UPLOAD_ERR_INI_SIZE", UploadError::LargerThanSetting),
    ("UPLOAD_ERR_FORM_SIZE", UploadError::LargerThanForm),
    ("UPLOAD_ERR_PARTIAL", UploadError::Partial),
    ("UPLOAD_ERR_NO_FILE", UploadError::NoFile),
    ("UPLOAD_ERR_NO_TMP_DIR", UploadError::NoFolder),
    ("UPLOAD_ERR_CANT_WRITE", UploadError::CannotWrite),
    ("UPLOAD_ERR_EXTENSION", UploadError::Extension),
];

/// The files that the script has not moved away.
#[derive(Default)]
pub(super) struct Uploads(Vec<TempPath>);

impl Uploads {
    pub fn remove_files(&mut self) {
        self.0.clear();
    }

    fn position_of(&self, name: &[u8]) -> Option<usize> {
        self.0.iter().position(|path| path.as_os_str().as_encoded_bytes() == name)
    }
}

struct Form {
    fields: Variables,
    files: Variables,
    field_count: usize,
    file_count: i64,
    /// The field `MAX_FILE_SIZE`, which limits the files after it. Zero is no limit.
    largest_file: i64,
}

/// `$_POST` and `$_FILES`.
pub(super) fn read_form(vm: &mut Vm, content_type: &[u8], body: &[u8]) -> Result<(Array, Array)> {
    let boundary = match multipart::boundary_of(content_type) {
        Ok(boundary) => boundary,
        Err(complaint) => return complain(vm, complaint).map(|()| Default::default()),
    };
    vm.state::<IsConsumed>().0 = true;
    let most_parts = match vm.ini_number("max_multipart_body_parts") {
        ..0 => vm.ini_number("max_input_vars").saturating_add(vm.ini_number("max_file_uploads")),
        most => most,
    };
    let (fields, files) = (Variables::new(vm), Variables::new(vm));
    let mut form = Form { fields, files, field_count: 0, file_count: 0, largest_file: 0 };
    for (count, part) in Parts::new(body, boundary).enumerate() {
        let Some(disposition) = part.header("Content-Disposition") else { continue };
        if count as i64 >= most_parts {
            let advice = "To increase the limit change max_multipart_body_parts in php.ini.";
            complain(vm, format_args!("Multipart body parts limit exceeded {most_parts}. {advice}"))?;
            break;
        }
        match (multipart::parameter(disposition, "name"), multipart::parameter(disposition, "filename")) {
            (Some(name), None) => form.add_field(vm, &name, part.content),
            (name, Some(filename)) => form.add_file(vm, name, &filename, &part)?,
            (None, None) => {
                complain(vm, "File Upload Mime headers garbled")?;
                break;
            }
        }
    }
    let is_whole = form.field_count <= most_variables(vm);
    Ok((finish(vm, form.fields, is_whole)?, finish(vm, form.files, true)?))
}

impl Form {
    fn add_field(&mut self, vm: &Vm, name: &[u8], value: &[u8]) {
        self.field_count += 1;
        if self.field_count <= most_variables(vm) {
            self.fields.add(&key_path(name), value.into());
        }
        if name.eq_ignore_ascii_case(b"MAX_FILE_SIZE") {
            self.largest_file = ValueType::Integer.number(value);
        }
    }

    fn add_file(&mut self, vm: &mut Vm, name: Option<Vec<u8>>, filename: &[u8], part: &Part) -> Result<()> {
        let most_files = vm.ini_number("max_file_uploads");
        if !vm.ini_is_on("file_uploads") || self.file_count > most_files {
            return Ok(());
        }
        if self.file_count == most_files {
            self.file_count += 1;
            return complain(vm, "Maximum number of allowable file uploads has been exceeded");
        }
        let name = name.unwrap_or_else(|| self.files.array.len().to_string().into());
        let stored = if filename.is_empty() { Err(UploadError::NoFile) } else { self.store(vm, part) };
        let kind = cut(part.header("Content-Type").unwrap_or_default(), b';').0;
        let (kind, file, error, size) = match stored {
            Ok(file) => (kind, file, UploadError::None, part.content.len()),
            Err(error) => (&b""[..], Str::empty(), error, 0),
        };
        let basename = filename.rsplit(|byte| b"/\\".contains(byte)).next().unwrap_or_default();
        let facts: [(&str, Value); 6] = [
            ("name", basename.into()),
            ("full_path", filename.into()),
            ("type", kind.into()),
            ("tmp_name", file.into()),
            ("error", (error as i64).into()),
            ("size", size.into()),
        ];
        // The fact comes between the name and its keys: `$_FILES['photos']['size'][0]`.
        for (fact, value) in facts {
            let mut path = key_path(&name);
            path.insert(1, fact.into());
            self.files.add(&path, value);
        }
        Ok(())
    }

    /// Gives the path of the temporary file.
    fn store(&mut self, vm: &mut Vm, part: &Part) -> std::result::Result<Str, UploadError> {
        self.file_count += 1;
        let exceeds = |limit: i64| limit > 0 && part.content.len() as i64 > limit;
        if exceeds(vm.ini_number("upload_max_filesize")) {
            return Err(UploadError::LargerThanSetting);
        }
        if exceeds(self.largest_file) {
            return Err(UploadError::LargerThanForm);
        }
        if !part.is_whole {
            return Err(UploadError::Partial);
        }
        let chosen = Str::from(vm.ini("upload_tmp_dir"));
        let folder = if chosen.is_empty() { sys_get_temp_dir(vm) } else { chosen };
        let file = tempfile::Builder::new().prefix("php").tempfile_in(as_path(&folder));
        let mut file = file.map_err(|_| UploadError::NoFolder)?;
        file.write_all(part.content).map_err(|_| UploadError::CannotWrite)?;
        let name = path_text(file.path());
        vm.state::<Uploads>().0.push(file.into_temp_path());
        Ok(name)
    }
}

#[builtin]
fn is_uploaded_file(vm: &mut Vm, filename: &Str) -> bool {
    vm.state::<Uploads>().position_of(filename).is_some()
}

#[builtin]
fn move_uploaded_file(vm: &mut Vm, from: &Str, to: &Str) -> Result<bool> {
    let (source, target) = (as_path(from), checked_path(vm, to, 2)?);
    let Some(position) = vm.state::<Uploads>().position_of(from) else { return Ok(false) };
    // The temporary folder is often on another file system.
    if let Err(error) = fs::rename(source, target).or_else(|_| fs::copy(source, target).map(drop)) {
        vm.warn(format!("move_uploaded_file({to}): Failed to open stream: {}", reason(&error)))?;
        return warn(vm, format_args!("Unable to move \"{from}\" to \"{to}\"")).map(|()| false);
    }
    vm.state::<Uploads>().0.remove(position);
    if let Err(error) = fs::set_permissions(target, Permissions::from_mode(0o666 & !current_umask())) {
        warn(vm, reason(&error))?;
    }
    Ok(true)
}
