//! Functions as the VM calls them.
//!
//! There is one for each pair of bytecode and class scope, since traits and bound closures share bytecode but must not
//! share caches, profiles or machine code.

use std::cell::{Cell, OnceCell, RefCell};
use std::mem::offset_of;

use jitlab_bytecode as bytecode;
use jitlab_bytecode::{
    FunctionFlags, FunctionId, Literal, LiteralKey, Modifiers, Operand, Output, Ownership, Pc, Signature, Visibility,
};
use jitlab_runtime::{Array, Key, Str, Value};

use crate::builtin::Builtin;
use crate::interpreter::Handler;
use crate::loader::Unit;
use crate::op::Op;
use crate::tier::{Entry, interpret};
use crate::verification::Claims;
use crate::{Class, Type, Vm, leak};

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
    pub entry: Cell<Entry>,
    pub(crate) code: Cell<*const Op>,
    /// With this many arguments, a call needs nothing but to leave the rest undefined. Empty until the code is linked.
    pub(crate) plain_arity: Cell<(u32, u32)>,
    /// With this many arguments, a built-in takes them as they are. Empty for any other function.
    pub(crate) builtin_arity: (u32, u32),
    /// Not counting a variadic one.
    pub param_count: u32,
    pub required_count: u32,
    pub variable_count: u32,
    pub slot_count: u32,
    /// Bit `n` for argument `n`; the last bit stands for all from there on.
    pub by_ref_mask: u64,
    pub(crate) body: Body,
    /// How often it has been called while it had no compiled code.
    pub calls: Cell<u32>,
    pub flags: FunctionFlags,
    /// It is `#[Deprecated]` or `#[NoDiscard]`.
    pub(crate) announces_calls: bool,
    pub name: Str,
    pub scope: Option<&'static Class>,
    pub visibility: Visibility,
    pub modifiers: Modifiers,
    /// The class that first declared the method, which decides who may call it if it is protected.
    pub(crate) root: Cell<Option<&'static Class>>,
    pub signature: &'static Signature,
    pub param_types: Vec<Option<Type>>,
    pub return_type: Option<Type>,
    pub(crate) statics: RefCell<Array>,
    linked: OnceCell<Linked>,
}

/// A function's code in the form that runs.
pub struct Linked {
    pub bytecode: &'static bytecode::Function,
    /// One for each instruction of the bytecode.
    pub ops: &'static [Op],
    pub(crate) variable_names: Vec<Str>,
    /// One for each instruction if types are being verified, and otherwise none.
    claims: Vec<Claims>,
    ownership: OnceCell<Ownership>,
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
        opener.into_iter().flat_map(|opener| {
            let is_keyed_by_function = opener.opcode == bytecode::Opcode::InitCallable;
            // SAFETY: the cache of an instruction that opens a window holds functions.
            opener
                .cache
                .entries()
                .map(move |(key, data)| unsafe { Function::at(if is_keyed_by_function { key } else { data }) })
        })
    }

    pub fn has_hooked_instruction(&self) -> bool {
        self.ops.iter().any(|op| op.is_hooked)
    }

    pub fn ownership(&self) -> &Ownership {
        self.ownership.get_or_init(|| Ownership::of(self.bytecode))
    }
}

impl Function {
    pub const ENTRY: i32 = offset_of!(Self, entry) as i32;
    pub const PARAM_COUNT: i32 = offset_of!(Self, param_count) as i32;
    pub const BY_REF_MASK: i32 = offset_of!(Self, by_ref_mask) as i32;

    pub(crate) fn new(name: Str, body: Body, scope: Option<&'static Class>) -> Self {
        let (signature, code) = match body {
            Body::Php(unit, id) => (&unit.program.function(id).signature, Some(unit.program.function(id))),
            Body::Builtin(builtin) => (builtin.signature(), None),
            Body::Magic(_) => (&*leak(Signature::default()), None),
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
            plain_arity: Cell::new((1, 0)),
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
            calls: Cell::new(0),
            flags: code.map_or(FunctionFlags::empty(), |code| code.flags),
            announces_calls: crate::call_attributes::announces_calls(body),
            name,
            scope,
            visibility: Visibility::Public,
            modifiers: Modifiers::empty(),
            root: Cell::new(scope),
            signature,
            param_types: params.iter().map(|param| param.ty.as_ref().map(|ty| Type::new(ty, scope))).collect(),
            return_type: signature.returns.as_ref().map(|ty| Type::new(ty, scope)),
            body,
            statics: RefCell::default(),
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

    /// The file of code that the user wrote.
    pub fn file(&self) -> Option<&'static Str> {
        self.unit().filter(|unit| !unit.is_builtin).map(|unit| &unit.file)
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
            && !self.is_variadic()
            && !self.announces_calls
            && (self.required_count..=self.param_count).contains(&argument_count)
    }

    #[inline(always)]
    pub fn takes_by_ref(&self, index: u32) -> bool {
        self.by_ref_mask >> index.min(63) & 1 != 0
    }

    /// `Class::method`, or the function's name.
    pub fn full_name(&self) -> String {
        match self.scope {
            Some(class) => format!("{}::{}", class.display_name(), self.name),
            None => self.name.to_string(),
        }
    }

    #[inline(always)]
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    /// # Safety
    /// `address` came from [`Self::address`].
    #[inline(always)]
    pub unsafe fn at(address: usize) -> &'static Self {
        // SAFETY: functions are never freed.
        unsafe { &*(address as *const Self) }
    }

    /// The code of a function that has been called, or given to [`Vm::link`].
    #[inline]
    pub fn linked(&self) -> &Linked {
        self.linked.get().expect("a function is linked before it runs")
    }
}

impl Vm {
    /// Makes a PHP function's code ready to run. Most functions of a large program never need it.
    pub fn link(&mut self, function: &'static Function) -> &'static Linked {
        function.linked.get_or_init(|| {
            let bytecode = function.bytecode().expect("only PHP functions are linked");
            let claims = self.claims_to_verify(function);
            let ops = self.encode(bytecode, function, !claims.is_empty());
            function.code.set(ops.as_ptr());
            self.linked.push(function);
            if !function.is_variadic() && function.by_ref_mask == 0 && !function.announces_calls {
                function.plain_arity.set((function.required_count, function.param_count));
            }
            let variable_names = bytecode.variables.iter().map(|name| self.intern(name)).collect();
            Linked { bytecode, ops, variable_names, claims, ownership: OnceCell::new() }
        })
    }

    /// Lays out the instructions and then the literals in one block.
    fn encode(&mut self, code: &bytecode::Function, function: &Function, is_verified: bool) -> &'static [Op] {
        let literal_blocks = (code.literals.len() * size_of::<Value>()).div_ceil(size_of::<Op>());
        let ops = Box::leak(Box::<[Op]>::new_uninit_slice(code.code.len() + literal_blocks)).as_mut_ptr().cast::<Op>();
        let literals = ops.wrapping_add(code.code.len()).cast::<Value>();
        for (index, literal) in code.literals.iter().enumerate() {
            // SAFETY: the block has room for each literal.
            unsafe { literals.add(index).write(self.literal_value(literal)) };
        }
        let choose = |pc: usize| match code.code.get(pc) {
            Some(instr) if !is_verified && !self.is_hooked(instr.op) => Handler::choose(code, pc as Pc),
            _ => Handler::Watched,
        };
        let handlers: Vec<_> = (0..=code.code.len()).map(choose).collect();
        for (pc, instr) in code.code.iter().enumerate() {
            let offset = |operand: Operand| match operand {
                Operand::Const(index) => {
                    ((code.code.len() - pc) * size_of::<Op>() + index as usize * size_of::<Value>()) as i32
                }
                _ => code.slot(operand).unwrap_or(0) as i32 * size_of::<Value>() as i32,
            };
            let op = Op {
                handler: handlers[pc].index_before(handlers[pc + 1]),
                is_hooked: self.is_hooked(instr.op),
                opcode: instr.op,
                dst_kind: instr.dst.into(),
                kinds: instr.inputs().map(Into::into),
                dst: offset(instr.dst),
                inputs: instr.inputs().map(offset),
                x: function.accepted_tags(instr).unwrap_or(instr.x),
                target: if instr.op.jumps() { (instr.target as i32 - pc as i32) * size_of::<Op>() as i32 } else { 0 },
                cache: Default::default(),
                profile: Default::default(),
            };
            if let Some(ty) = function.checked_type(instr) {
                op.cache.data.set(self.prepare_class_check(function, ty));
            }
            // SAFETY: the block has room for each instruction.
            unsafe { ops.add(pc).write(op) };
        }
        // SAFETY: these are all written now, and the block is never freed.
        let ops = unsafe { std::slice::from_raw_parts_mut(ops, code.code.len()) };
        for (pc, instr) in code.code.iter().enumerate() {
            match instr.op {
                // Keys that wait for their values would break what is claimed of the array.
                bytecode::Opcode::NewArray if !is_verified => self.plan_array(code, ops, pc),
                bytecode::Opcode::Concat if instr.a != instr.dst => self.plan_string(code, ops, pc),
                _ => {}
            }
        }
        ops
    }

    pub(crate) fn literal_value(&mut self, literal: &Literal) -> Value {
        value_of(literal, &mut |bytes| self.intern(bytes))
    }
}

/// As [`Vm::literal_value`], without interning its strings.
pub(crate) fn plain_value(literal: &Literal) -> Value {
    value_of(literal, &mut |bytes| bytes.into())
}

fn value_of(literal: &Literal, string: &mut dyn FnMut(&[u8]) -> Str) -> Value {
    match literal {
        Literal::Null => Value::NULL,
        Literal::Bool(value) => (*value).into(),
        Literal::Int(value) => (*value).into(),
        Literal::Float(value) => (*value).into(),
        Literal::Str(bytes) => string(bytes).into(),
        Literal::Array(elements) => {
            let mut array = Array::with_capacity(elements.len());
            for (key, element) in elements.iter() {
                let value = value_of(element, string);
                match key {
                    LiteralKey::Int(index) => array.insert(*index, value),
                    LiteralKey::Str(name) => array.insert(Key::Str(&string(name)), value),
                }
            }
            array.into()
        }
    }
}

impl Function {
    /// The declared type that a `CheckParam` or `CheckReturn` checks against.
    pub fn checked_type(&self, instr: &bytecode::Instr) -> Option<&Type> {
        match (instr.op, instr.a) {
            (bytecode::Opcode::CheckParam, Operand::Var(index)) => self.param_types[index as usize].as_ref(),
            (bytecode::Opcode::CheckReturn, _) => self.return_type.as_ref(),
            _ => None,
        }
    }

    /// A type check's `x` when it runs: the tags that pass as they are.
    fn accepted_tags(&self, instr: &bytecode::Instr) -> Option<u32> {
        let checks_elements = instr.op == bytecode::Opcode::CheckParam && instr.a == Operand::Var(self.param_count);
        self.checked_type(instr).map(|ty| if checks_elements { 0 } else { ty.tags.bits().into() })
    }
}
