//! Class constants and the cases of enums, which get their values when they are first needed.

use jitlab_bytecode::{ClassKind, FunctionFlags, Initializer, Literal, Modifiers, Opcode, stand_ins};
use jitlab_runtime::{Object, Value};

use crate::call::callable::keyword;
use crate::class::{Class, Constant};
use crate::load::Unit;
use crate::{Callable, Result, Type, Vm, type_name};

impl Constant {
    /// `Class::NAME`.
    pub fn full_name(&self) -> String {
        format!("{}::{}", self.class.display_name(), self.name)
    }

    pub fn is_case(&self) -> bool {
        self.modifiers.contains(Modifiers::CASE)
    }

    /// Whether computing its value can be noticed: it may fail, load a class or make an object.
    pub(super) fn may_run_code(&self) -> bool {
        self.is_case() || matches!(self.origin.1.value, Initializer::Code(_))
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
            Initializer::Literal(literal) => Ok(self.literal_value(literal)),
            Initializer::Code(id) => {
                let code = self.function_in_scope(unit, *id, scope);
                self.call(&Callable::new(code, scope.map_or(Value::UNDEF, Class::as_this)), [])
            }
        }
    }

    pub fn constant_value(&mut self, constant: &'static Constant) -> Result<&'static Value> {
        if let Some(value) = constant.value.get() {
            return Ok(value);
        }
        let (unit, decl) = constant.origin;
        let mut value = self.evaluate(unit, &decl.value, Some(constant.class))?;
        if let Some(ty) = decl.ty.as_ref().map(|ty| Type::new(ty, Some(constant.class)))
            && !(value.as_object().is_some_and(|object| ty.admits(Class::of(object), Some(constant.class)))
                || self.conform(&ty, &mut value, true)?)
        {
            let (given, name, ty) = (type_name(&value), constant.full_name(), ty.describe(None));
            return Err(self.type_error(format!("Cannot assign {given} to class constant {name} of type {ty}")));
        }
        if constant.is_case() {
            let case = Object::new(&constant.class.shape);
            for (slot, value) in [(&constant.name).into(), value].into_iter().enumerate().take(case.slots().len()) {
                case.replace_slot(slot, value);
            }
            value = case.into();
        }
        Ok(constant.value.get_or_init(|| value))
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
        self.warn_if_constant_is_deprecated(class, constant)?;
        if !self.is_in_constant_expression() {
            // The syntax checks a backed enum's values, and `constant()` does not.
            let is_syntax = self.frames().next().is_some_and(|frame| !frame.function.is_builtin());
            if is_syntax && class.declaration().backing_type.is_some() {
                self.initialize_class(class)?;
            }
            return self.constant_value(constant);
        }
        if let Some(value) = constant.value.get() {
            return Ok(value);
        }
        if constant.evaluating.replace(true) {
            return Err(self.error(format!("Cannot declare self-referencing constant {}", written(self))));
        }
        let value = self.constant_value(constant);
        constant.evaluating.set(false);
        value
    }

    fn is_in_constant_expression(&self) -> bool {
        self.frames().next().is_some_and(|frame| frame.function.flags.contains(FunctionFlags::CONSTANT_EXPRESSION))
    }

    /// Messages about a constant expression name a class as the expression does, which may be `self`.
    fn written_name(&self, class: &Class) -> String {
        let written = self.frames().next().filter(|_| self.is_in_constant_expression()).and_then(|frame| {
            let code = frame.function.bytecode()?;
            let instr = &code.code[frame.pc_index() as usize];
            code.literal(instr.a).filter(|_| instr.op == Opcode::GetClassConstant)
        });
        match written {
            Some(Literal::Str(name)) => crate::class::shown_name(name).into_owned(),
            _ => class.display_name().into_owned(),
        }
    }
}
