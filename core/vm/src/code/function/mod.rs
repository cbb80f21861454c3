//! Functions as the VM calls them.
//!
//! There is one for each pair of bytecode and class scope, since traits and bound closures share bytecode but must not
//! share caches, profiles or machine code.

mod link;

use std::cell::{Cell, OnceCell};
use std::mem::offset_of;

use jitlab_bytecode as bytecode;
use jitlab_bytecode::{FunctionFlags, FunctionId, Modifiers, Output, Ownership, Pc, Signature, Visibility, stand_ins};
use jitlab_runtime::{Interned, Str, Value};

use self::link::CodeBlock;
pub(crate) use self::link::plain_value;
use crate::builtin::Builtin;
use crate::code::op::Op;
use crate::engine::units::Unit;
use crate::instrument::verification::Claims;
use crate::tier::{Entry, interpret};
use crate::{Class, RequestSlot, SMALL_FRAME_SLOTS, Type};

#[derive(Clone, Copy)]
pub(crate) enum Body {
    Php(&'static Unit, FunctionId),
    Builtin(&'static Builtin),
    /// Stands for a missing method, and hands its name and arguments to this `__call` or `__callStatic`.
    Magic(&'static Function),
}

/// What a call reads comes first, to share a cache line.
#[repr(C, align(64))]
pub struct Function {
    /// Runs a frame whose header and parameters are written: compiled code, or the way into the interpreter.
    pub(crate) entry: Cell<Entry>,
    pub(crate) code: Cell<*const Op>,
    /// With this many arguments, a call needs nothing but to leave the rest undefined. Empty until the code is linked.
    pub(crate) plain_arity: Cell<[u32; 2]>,
    /// With this many arguments, a built-in takes them as they are. Empty for any other function.
    pub(crate) builtin_arity: (u32, u32),
    /// Not counting a variadic one.
    pub param_count: u32,
    pub required_count: u32,
    pub variable_count: u32,
    /// Before the optimizer, which can only lower it.
    pub slot_count: u32,
    /// Bit `n` for argument `n`; the last bit stands for all from there on.
    pub by_ref_mask: u64,
    /// The counter of a first tier's code for its entry. A call has touched this cache line already.
    pub countdown: Cell<i64>,
    pub(crate) body: Body,
    /// How often it has been called while it had no compiled code.
    pub calls: Cell<u32>,
    pub flags: FunctionFlags,
    /// It is `#[Deprecated]` or `#[NoDiscard]`.
    pub(crate) announces_calls: bool,
    pub name: Interned,
    pub scope: Option<&'static Class>,
    pub visibility: Visibility,
    pub modifiers: Modifiers,
    /// The class that first declared the method, which decides who may call it if it is protected.
    pub(crate) root: Cell<Option<&'static Class>>,
    pub signature: &'static Signature,
    pub param_types: Vec<Option<Type>>,
    pub return_type: Option<Type>,
    /// That of its name, once it has been declared.
    pub(crate) name_slot: OnceCell<RequestSlot<Function>>,
    linked: OnceCell<Linked>,
}

/// A function's code in the form that runs.
pub struct Linked {
    pub bytecode: &'static bytecode::Function,
    /// One for each instruction of the bytecode.
    pub ops: &'static [Op],
    pub(crate) variable_names: Vec<Interned>,
    /// Each holds a reference, once its static variable has a value. A closure keeps its own instead.
    pub(crate) statics: Vec<RequestSlot<Value>>,
    /// One for each instruction if types are being verified, and otherwise none.
    claims: Vec<Claims>,
    /// It may change its variadic parameter, which then no longer shows what was passed.
    pub(crate) changes_rest: bool,
    ownership: OnceCell<Ownership>,
    _block: CodeBlock,
}

impl Linked {
    pub fn pc_of(&self, op: *const Op) -> Pc {
        ((op as usize - self.ops.as_ptr() as usize) / size_of::<Op>()) as Pc
    }

    pub fn claims_at(&self, op: *const Op) -> Option<&Claims> {
        self.claims.get(self.pc_of(op) as usize)
    }

    /// The functions that the call at `pc` has opened its window for.
    pub fn likely_callees(&self, pc: Pc) -> impl Iterator<Item = &'static Function> + use<> {
        let code = &self.bytecode.code;
        let opens =
            |instr: &bytecode::Instr| instr.dst == code[pc as usize].a && instr.op.info().output == Output::Window;
        let opener = code[..pc as usize].iter().rposition(opens).map(|pc| &self.ops[pc]);
        let named = opener.and_then(|op| op.named_function()?.latest());
        let methods = opener.and_then(Op::methods).into_iter().flat_map(|cache| cache.entries());
        let closures = opener.and_then(Op::closures).into_iter().flat_map(|cache| cache.iter());
        named.into_iter().chain(methods.map(|(_, method)| method)).chain(closures)
    }

    pub fn has_hooked_instruction(&self) -> bool {
        self.ops.iter().any(|op| op.is_hooked)
    }

    pub fn ownership(&self) -> &Ownership {
        self.ownership.get_or_init(|| Ownership::of(self.bytecode))
    }
}

impl PartialEq for Function {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Function {}

impl std::fmt::Debug for Function {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.full_name())
    }
}

impl Function {
    pub const ENTRY: i32 = offset_of!(Self, entry) as i32;
    /// The fewest and the most arguments with which a call can go straight to the entry, each of 32 bits.
    pub const PLAIN_ARITY: [i32; 2] = [offset_of!(Self, plain_arity) as i32, offset_of!(Self, plain_arity) as i32 + 4];
    pub const BY_REF_MASK: i32 = offset_of!(Self, by_ref_mask) as i32;

    pub(crate) fn new(name: Interned, body: Body, scope: Option<&'static Class>) -> Self {
        const NO_SIGNATURE: &Signature = &Signature { params: Vec::new(), returns: None };
        let (signature, code) = match body {
            Body::Php(unit, id) => (&unit.program.function(id).signature, Some(unit.program.function(id))),
            Body::Builtin(builtin) => (builtin.signature(), None),
            Body::Magic(_) => (NO_SIGNATURE, None),
        };
        let params = &signature.params;
        let by_ref =
            |index: usize| params.get(index).or(params.last().filter(|last| last.variadic)).is_some_and(|p| p.by_ref);
        let param_count = params.iter().filter(|param| !param.variadic).count() as u32;
        let required_count =
            params.iter().rposition(|param| !param.optional && !param.variadic).map_or(0, |last| last as u32 + 1);
        let takes_values = matches!(body, Body::Builtin(_)) && !params.iter().any(|param| param.by_ref);
        let most = if param_count as usize == params.len() { param_count } else { u32::MAX };
        Self {
            entry: Cell::new(interpret),
            code: Cell::new(std::ptr::null()),
            plain_arity: Cell::new([u32::MAX; 2]),
            builtin_arity: if takes_values { (required_count, most) } else { (1, 0) },
            param_count,
            required_count,
            variable_count: code.map_or(0, |code| code.variables.len() as u32),
            slot_count: code.map_or(0, bytecode::Function::slot_count),
            by_ref_mask: if params.iter().any(|param| param.by_ref) {
                (0..64).map(|index| u64::from(by_ref(index)) << index).sum()
            } else {
                0
            },
            countdown: Cell::new(0),
            calls: Cell::new(0),
            flags: code.map_or(FunctionFlags::empty(), |code| code.flags),
            announces_calls: crate::call::attributes::announces_calls(body),
            name,
            scope,
            visibility: Visibility::Public,
            modifiers: Modifiers::empty(),
            root: Cell::new(scope),
            signature,
            param_types: params.iter().map(|param| param.ty.as_ref().map(|ty| Type::new(ty, scope))).collect(),
            return_type: signature.returns.as_ref().map(|ty| Type::new(ty, scope)),
            body,
            name_slot: OnceCell::new(),
            linked: OnceCell::new(),
        }
    }

    #[inline(always)]
    pub fn is_builtin(&self) -> bool {
        matches!(self.body, Body::Builtin(_))
    }

    pub fn builtin(&self) -> Option<&'static Builtin> {
        match self.body {
            Body::Builtin(builtin) => Some(builtin),
            _ => None,
        }
    }

    /// As it was compiled. What runs is [`Linked::bytecode`].
    pub fn bytecode(&self) -> Option<&'static bytecode::Function> {
        match self.body {
            Body::Php(unit, id) => Some(unit.program.function(id)),
            _ => None,
        }
    }

    pub(crate) fn unit(&self) -> Option<&'static Unit> {
        match self.body {
            Body::Php(unit, _) => Some(unit),
            _ => None,
        }
    }

    pub(crate) fn id(&self) -> Option<FunctionId> {
        if let Body::Php(_, id) = self.body { Some(id) } else { None }
    }

    /// Keeps it for as long as the engine keeps any code. One from `eval` otherwise goes with its last closure.
    pub fn pin(&self) {
        self.unit().inspect(|unit| unit.pin());
    }

    /// Where the request keeps a static variable of a linked function that is not a closure.
    pub fn static_slot(&self, number: u32) -> Option<RequestSlot<Value>> {
        self.linked.get()?.statics.get(number as usize).copied()
    }

    /// The file of code that the user wrote.
    pub fn file(&self) -> Option<&'static Str> {
        self.unit().filter(|unit| !unit.is_builtin).map(|unit| &*unit.file)
    }

    pub fn is_static(&self) -> bool {
        self.modifiers.contains(Modifiers::STATIC)
    }

    pub fn is_variadic(&self) -> bool {
        self.signature.params.len() > self.param_count as usize
    }

    /// Whether a call with this many arguments, references where they are wanted, can go straight to [`Self::entry`]
    /// once the missing parameters are undefined.
    pub fn takes_directly(&self, argument_count: u32) -> bool {
        self.linked.get().is_some()
            && self.has_plain_frame()
            && (self.required_count..=self.param_count).contains(&argument_count)
    }

    /// Whether entering it takes no more than a check of where its frame starts.
    fn has_plain_frame(&self) -> bool {
        !self.is_variadic() && !self.announces_calls && self.slot_count <= SMALL_FRAME_SLOTS
    }

    #[inline(always)]
    pub fn takes_by_ref(&self, index: u32) -> bool {
        self.by_ref_mask >> index.min(63) & 1 != 0
    }

    /// Whether a parameter that takes a reference also takes a plain value, without a complaint.
    pub(crate) fn takes_value_too(&self, index: u32) -> bool {
        self.builtin().is_some_and(|builtin| builtin.merely_prefers_reference(index))
    }

    /// Where an argument of this name goes. One that names no parameter goes after them all.
    pub(crate) fn position_of(&self, name: &[u8]) -> u32 {
        let position = self.signature.params.iter().position(|param| *param.name == *name);
        position.map_or(self.param_count, |index| index as u32)
    }

    /// `Class::method`, or the function's name.
    pub fn full_name(&self) -> String {
        match self.scope {
            Some(class) => format!("{}::{}", class.display_name(), self.name),
            None => self.name.to_string(),
        }
    }

    /// `f(): Argument #1 ($name)`. `number` counts from 1.
    pub(crate) fn describe_argument(&self, number: usize) -> String {
        let param = self.signature.params.get(number - 1).filter(|param| !param.variadic);
        let name = param.map_or_else(String::new, |param| format!(" (${})", stand_ins::encode(&param.name)));
        format!("{}(): Argument #{number}{name}", self.full_name())
    }

    #[inline(always)]
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    /// # Safety
    /// `address` came from [`Self::address`].
    #[inline(always)]
    pub unsafe fn at(address: usize) -> &'static Self {
        // SAFETY: a function outlives all that has its address.
        unsafe { &*(address as *const Self) }
    }

    #[inline]
    pub(crate) fn if_linked(&self) -> Option<&Linked> {
        self.linked.get()
    }

    /// The code of a function that has been called, or given to [`crate::Vm::link`].
    #[inline]
    pub fn linked(&self) -> &Linked {
        self.linked.get().expect("a function is linked before it runs")
    }
}
