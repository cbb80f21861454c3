//! The payload of SPL's `Serializable` classes: values with one numbering, and punctuation between them.

use jitlab_vm::{Array, Result, Str, Value, Vm};

use super::read::{Reader, Step, Stop};
use super::write::Writer;

/// Writes each value after its prefix.
pub(crate) fn write_pieces(vm: &mut Vm, pieces: impl IntoIterator<Item = (&'static str, Value)>) -> Result<Str> {
    Writer::run(vm, |writer| {
        for (prefix, value) in pieces {
            writer.text.push_bytes(prefix.as_bytes());
            writer.value(&value)?;
        }
        Ok(())
    })
}

pub(crate) fn read_pieces(vm: &mut Vm, data: &[u8], read: impl FnOnce(&mut Pieces) -> Step<()>) -> Result<()> {
    Reader::run(vm, data, None, |reader| match read(&mut Pieces(reader)) {
        Ok(()) => Ok(()),
        Err(Stop::Thrown(thrown)) => Err(thrown),
        Err(Stop::Malformed) => {
            let message = format!("Error at offset {} of {} bytes", reader.scanner.position, data.len());
            Err(reader.vm.throw_new("UnexpectedValueException", message))
        }
    })
}

pub(crate) struct Pieces<'r, 'a>(&'r mut Reader<'a>);

impl Pieces<'_, '_> {
    pub fn vm(&mut self) -> &mut Vm {
        self.0.vm
    }

    pub fn is_finished(&self) -> bool {
        self.0.scanner.rest().is_empty()
    }

    pub fn expect(&mut self, marks: &[u8]) -> Step<()> {
        self.0.scanner.expect(marks).ok_or(Stop::Malformed)
    }

    pub fn value(&mut self) -> Step<Value> {
        self.0.value().map(Value::into_dereferenced)
    }

    pub fn value_starting_with(&mut self, tags: &[u8]) -> Step<Value> {
        let is_expected = self.0.scanner.rest().first().is_some_and(|tag| tags.contains(tag));
        if is_expected { self.value() } else { Err(Stop::Malformed) }
    }

    pub fn int(&mut self) -> Step<i64> {
        self.value()?.as_int().ok_or(Stop::Malformed)
    }

    pub fn array(&mut self) -> Step<Array> {
        self.value()?.into_array().map_err(|_| Stop::Malformed)
    }
}
