//! Class constants and the cases of enums, which get their values when they are first needed.

use jitlab_bytecode::{ClassKind, FunctionFlags, Initializer, Literal, Modifiers, Opcode, stand_ins};
use jitlab_runtime::Value;

use crate::call::callable::keyword;
use crate::class::{Class, Constant, ConstantValue};
use crate::code::function::plain_value;
use crate::engine::units::Unit;
use crate::{Callable, RequestSlot, Result, Type, Vm, type_name};

/// What is being done about a constant, which must not start again meanwhile.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ConstantWork {
    /// A constant expression is waiting for its value.
    Evaluating(*const Constant),
    /// The message of its `#[Deprecated]` is being computed.
    Explaining(*const Constant),
}

impl Constant {
    /// `Class::NAME`.
    pub fn full_name(&self) -> String {
        format!("{}::{}", self.class.display_name(), self.name)
    }

    pub fn is_case(&self) -> bool {
        self.modifiers.contains(Modifiers::CASE)
    }

    /// Where the request keeps its value, if computing that can be noticed: it may fail, load a class or make an object.
    #[inline(always)]
    pub fn computed_slot(&self) -> Option<RequestSlot<Value>> {
        if let ConstantValue::Computed(slot) = self.value { Some(slot) } else { None }
    }

    /// Its value, if that is the same in every request and has been asked for.
    #[inline(always)]
    pub fn fixed_value(&self) -> Option<&Value> {
        if let ConstantValue::Literal(value) = &self.value { value.get() } else { None }
    }

    pub fn is_deprecated(&self) -> bool {
        self.origin.1.annotations.attribute("Deprecated").is_some()
    }
}

impl Class {
    /// Whether each use of `Class::member` may have something to say, so that the member must not be cached.
    pub(crate) fn warns_of(&self, member: &[u8]) -> bool {
        self.kind == ClassKind::Trait || self.constants.get(member).is_some_and(|constant| constant.is_deprecated())
    }
}

impl Vm {
    /// Computes a constant expression that was written in `unit`, inside the class `scope`.
    pub(crate) fn evaluate(
        &mut self,
        unit: &'static Unit,
        initializer: &Initializer,
        scope: Option<&'static Class>,
    ) -> Result<Value> {
        match initializer {
            Initializer::Literal(literal) => Ok(plain_value(literal)),
            Initializer::Code(id) => {
                let code = self.function_in_scope(unit, *id, scope);
                self.call(&Callable::new(code, scope.map_or(Value::UNDEF, Class::as_this)), [])
            }
        }
    }

    /// Gives nothing if that work is under way already.
    pub(super) fn unless_under_way<R>(&mut self, work: ConstantWork, run: impl FnOnce(&mut Self) -> R) -> Option<R> {
        if self.request.constants_under_way.contains(&work) {
            return None;
        }
        self.request.constants_under_way.push(work);
        let result = run(self);
        self.request.constants_under_way.retain(|&other| other != work);
        Some(result)
    }

    /// The constant's value, if that needs no computing.
    #[inline(always)]
    pub(crate) fn known_value(&self, constant: &'static Constant) -> Option<&'static Value> {
        match &constant.value {
            ConstantValue::Literal(value) => value.get(),
            // SAFETY: once it is filled, the slot stays as it is until the request ends.
            ConstantValue::Computed(slot) => self.is_filled(*slot).then(|| unsafe { &*self.slot_place(*slot) }),
        }
    }

    pub fn constant_value(&mut self, constant: &'static Constant) -> Result<&'static Value> {
        if let Some(value) = self.known_value(constant) {
            return Ok(value);
        }
        let (unit, decl) = constant.origin;
        let mut value = match (&constant.value, &decl.value) {
            (ConstantValue::Literal(_), Initializer::Literal(literal)) => self.engine.cache.lasting_value(literal),
            _ => self.evaluate(unit, &decl.value, Some(constant.class))?,
        };
        if let Some(ty) = decl.ty.as_ref().map(|ty| Type::new(ty, Some(constant.class)))
            && !(value.as_object().is_some_and(|object| ty.admits(Class::of(object), Some(constant.class)))
                || self.conform(&ty, &mut value, true)?)
        {
            let (given, name, ty) = (type_name(&value), constant.full_name(), ty.describe(None));
            return Err(self.type_error(format!("Cannot assign {given} to class constant {name} of type {ty}")));
        }
        if constant.is_case() {
            let case = self.new_object(constant.class);
            for (slot, value) in [(&constant.name).into(), value].into_iter().enumerate().take(case.slots().len()) {
                case.replace_slot(slot, value);
            }
            value = case.into();
        }
        match &constant.value {
            ConstantValue::Literal(known) => drop(known.set(value)),
            // An autoloader may have computed it meanwhile.
            ConstantValue::Computed(slot) if self.is_filled(*slot) => {}
            ConstantValue::Computed(slot) => self.set_slot_value(*slot, value),
        }
        Ok(self.known_value(constant).expect("it has just been stored"))
    }

    /// `Class::NAME`, as the innermost PHP code sees it.
    pub fn class_constant(&mut self, class: &'static Class, name: &[u8]) -> Result<&'static Value> {
        let written = |vm: &Self| format!("{}::{}", vm.written_name(class), stand_ins::encode(name));
        let Some(&constant) = class.constants.get(name) else {
            return Err(self.error(format!("Undefined constant {}", written(self))));
        };
        if !constant.class.shows(constant.visibility, self.scope()) {
            return Err(self.error(format!(
                "Cannot access {} constant {}",
                keyword(constant.visibility),
                written(self)
            )));
        }
        if class.kind == ClassKind::Trait {
            return Err(self.error(format!("Cannot access trait constant {} directly", written(self))));
        }
        self.warn_if_constant_is_deprecated(constant)?;
        if !self.is_in_constant_expression() {
            // The syntax checks a backed enum's values, and `constant()` does not.
            let is_syntax = self.frames().next().is_some_and(|frame| !frame.function.is_builtin());
            if is_syntax && class.declaration().backing_type.is_some() {
                self.initialize_class(class)?;
            }
            return self.constant_value(constant);
        }
        if let Some(value) = self.known_value(constant) {
            return Ok(value);
        }
        self.unless_under_way(ConstantWork::Evaluating(constant), |vm| vm.constant_value(constant))
            .unwrap_or_else(|| Err(self.error(format!("Cannot declare self-referencing constant {}", written(self)))))
    }

    fn is_in_constant_expression(&self) -> bool {
        self.frames().next().is_some_and(|frame| frame.function.flags.contains(FunctionFlags::CONSTANT_EXPRESSION))
    }

    /// Messages about a constant expression name a class as the expression does, which may be `self`.
    fn written_name(&self, class: &Class) -> String {
        let written = self.frames().next().filter(|_| self.is_in_constant_expression()).and_then(|frame| {
            let (code, pc) = frame.place_in_code()?;
            let instr = &code.code[pc];
            code.literal(instr.a).filter(|_| instr.op == Opcode::GetClassConstant)
        });
        match written {
            Some(Literal::Str(name)) => crate::class::shown_name(name).into_owned(),
            _ => class.display_name().into_owned(),
        }
    }
}
