//! Variables by name: the globals, and those of a function that uses `$$`, `include` or `extract`.
//!
//! A variable that the running code names lives in that code's frame, and the table holds a place that points there.

use std::cell::UnsafeCell;
use std::rc::Rc;

use jitlab_runtime::{Array, Key, Str, Tag, Value};

use crate::Vm;
use crate::call::frame::Frame;
use crate::code::cache::KeyPosition;

#[derive(Clone, Default)]
pub struct Symbols(Rc<UnsafeCell<Array>>);

impl Symbols {
    #[inline(always)]
    fn with_table<R>(&self, work: impl FnOnce(&mut Array) -> R) -> R {
        // SAFETY: no `work` in this file runs PHP or reaches the table again.
        work(unsafe { &mut *self.0.get() })
    }

    #[inline]
    fn find(&self, name: &Str) -> Option<*mut Value> {
        self.with_table(|table| table.get_mut(Key::Str(name)).map(followed))
    }

    /// The pointer is good until the next change to the table.
    #[inline]
    pub fn find_defined(&self, name: &Str) -> Option<*mut Value> {
        // SAFETY: as in `place`.
        self.find(name).filter(|&place| unsafe { !(*place).is_undef() })
    }

    /// As [`Self::find_defined`], looking first where the variable was last found.
    #[inline(always)]
    pub(crate) fn find_defined_by_position(&self, name: &Str, position: &KeyPosition) -> Option<*mut Value> {
        let place = self.with_table(|table| {
            if table.value_if_key_at(position.get(), name).is_none() {
                position.note_move_to(table.position_of_name(name)?);
            }
            Some(std::ptr::from_mut(table.value_at_mut(position.get())))
        })?;
        // SAFETY: it points into the table.
        let place = followed(unsafe { &mut *place });
        // SAFETY: as in `place`.
        (!unsafe { &*place }.is_undef()).then_some(place)
    }

    /// The variable, made null if it was undefined. The pointer is good until the next change to the table.
    pub fn place(&self, name: &Str) -> *mut Value {
        let place = self.with_table(|table| followed(table.entry(Key::Str(name))));
        // SAFETY: it points into the table, or into the frame that the table is attached to.
        let variable = unsafe { &mut *place };
        if variable.is_undef() {
            *variable = Value::NULL;
        }
        place
    }

    /// A copy of the value, if the variable is defined.
    pub fn get(&self, name: &Str) -> Option<Value> {
        // SAFETY: as in `place`.
        self.find(name).map(|place| unsafe { (*place).copied() }).filter(|value| !value.is_undef())
    }

    /// Replaces the variable, even if it is a reference. Binding it to a reference is this too.
    pub fn replace(&self, name: &Str, value: Value) {
        // SAFETY: as in `place`.
        unsafe { *self.place(name) = value };
    }

    pub fn unset(&self, name: &Str) {
        self.with_table(|table| match table.get_mut(Key::Str(name)) {
            // SAFETY: as in `place`.
            Some(entry) if entry.tag() == Tag::Place => unsafe { *followed(entry) = Value::UNDEF },
            _ => drop(table.remove(Key::Str(name))),
        });
    }

    /// The defined variables, as `get_defined_vars` gives them.
    pub fn to_array(&self) -> Array {
        self.with_table(|table| {
            let mut copy = Array::with_capacity(table.len());
            for (name, entry) in table.iter() {
                let place = if entry.tag() == Tag::Place { entry.payload() as *const Value } else { entry };
                // SAFETY: as in `place`.
                let value = unsafe { &*place };
                if !value.is_undef() {
                    copy.insert(&name.to_str(), value.element_copy());
                }
            }
            copy
        })
    }

    pub(crate) fn names(&self) -> Vec<Str> {
        self.with_table(|table| table.iter().map(|(name, _)| name.to_str()).collect())
    }

    pub(crate) fn is_shared(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }

    /// Moves into the frame those variables that it names.
    ///
    /// # Safety
    /// The frame's variables are written, and it is detached or released before it goes.
    pub(crate) unsafe fn attach(&self, frame: *mut Frame) {
        // SAFETY: as the caller promises.
        unsafe {
            for (index, name) in (*frame).function.linked().variable_names.iter().enumerate() {
                let variable = Frame::variable(frame, index as u32);
                self.with_table(|table| {
                    let length = table.len();
                    let entry = std::ptr::from_mut(table.entry(Key::Str(name)));
                    let elsewhere = followed(&mut *entry);
                    if table.len() == length && elsewhere != variable {
                        *variable = (*elsewhere).take();
                    }
                    *entry = Value::place(variable);
                });
            }
        }
    }

    /// Moves the frame's variables back into the table.
    ///
    /// # Safety
    /// The frame's variables are written.
    pub(crate) unsafe fn detach(&self, frame: *mut Frame) {
        // SAFETY: as the caller promises.
        unsafe {
            for (index, name) in (*frame).function.linked().variable_names.iter().enumerate() {
                let value = (*Frame::variable(frame, index as u32)).take();
                self.with_table(|table| match value.tag() {
                    Tag::Undef => drop(table.remove(Key::Str(name))),
                    _ => table.insert(Key::Str(name), value),
                });
            }
        }
    }
}

fn followed(entry: &mut Value) -> *mut Value {
    if entry.tag() == Tag::Place { entry.payload() as *mut Value } else { entry }
}

impl Vm {
    /// The variables of the innermost PHP function, if it was compiled to let them be reached by name.
    pub fn local_symbols(&mut self) -> Option<Symbols> {
        let mut frame = self.frame;
        // SAFETY: these are running frames, and one with dynamic variables keeps them all in memory.
        unsafe {
            while frame.as_ref()?.function.is_builtin() {
                frame = (*frame).caller;
            }
            if !(*frame).function.flags.contains(jitlab_bytecode::FunctionFlags::DYNAMIC_VARIABLES) {
                return None;
            }
            if (*frame).extras().symbols.is_none() {
                const USUALLY_ADDED: usize = 4;
                let table = Array::with_room_for_keys((*frame).function.variable_count as usize + USUALLY_ADDED);
                (*frame).extras().symbols.insert(Symbols(Rc::new(table.into()))).attach(frame);
            }
            (*frame).extras().symbols.clone()
        }
    }

    /// Assigns as `$$name = $value` does.
    pub fn assign_symbol(&mut self, symbols: &Symbols, name: &Str, value: Value) -> crate::Result<()> {
        // SAFETY: the place has just been found.
        unsafe { self.assign(symbols.place(name), value) }.map(drop)
    }
}
