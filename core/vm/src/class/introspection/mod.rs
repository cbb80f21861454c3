//! What Reflection may ask about declarations, and the few things it may do that a program may not.

mod frames;
mod stand_in;

use jitlab_bytecode::{
    Annotations, Attribute, ClassDecl, Expression, FunctionFlags, Initializer, Literal, Modifiers, Opcode,
    PropertyDecl, TypeDecl, Visibility,
};
use jitlab_runtime::{Array, Object, Str, Value};
use rustc_hash::FxHashMap;

use super::{Class, Constant, Property};
use crate::builtin::{Deprecation, closure};
use crate::code::function::plain_value;
use crate::engine::caseless::Caseless;
use crate::engine::units::Unit;
use crate::load::lowercase;
use crate::{Callable, Function, Result, Vm, closure_slots};

/// The file and the class in which something was declared, which its constant expressions need.
#[derive(Clone, Copy)]
pub struct Context {
    unit: &'static Unit,
    pub scope: Option<&'static Class>,
}

impl Context {
    /// The file of code that the user wrote.
    pub fn file(self) -> Option<&'static Str> {
        (!self.unit.is_builtin).then_some(&self.unit.file)
    }
}

/// A declaration's doc comment and attributes.
#[derive(Clone, Copy)]
pub struct Annotated {
    pub annotations: &'static Annotations,
    pub context: Context,
}

impl Annotated {
    fn new(annotations: &'static Annotations, unit: &'static Unit, scope: Option<&'static Class>) -> Self {
        Self { annotations, context: Context { unit, scope } }
    }
}

/// A `const` statement in code that has run.
pub struct ConstantStatement {
    pub name: &'static [u8],
    pub context: Context,
    pub annotated: Option<Annotated>,
}

impl Class {
    pub fn declaration(&self) -> &'static ClassDecl {
        self.origin.expect("a linked class has a declaration").1
    }

    pub fn annotated(&'static self) -> Annotated {
        let (unit, decl) = self.origin.expect("a linked class has a declaration");
        Annotated::new(&decl.annotations, unit, Some(self))
    }

    /// By its name in any case, whatever its visibility.
    pub fn method_named(&self, name: &[u8]) -> Option<&'static Function> {
        self.methods.get(&Caseless(name)).copied()
    }

    /// Leaves out the private properties of ancestors.
    pub fn property_named(&self, name: &[u8]) -> Option<&'static Property> {
        self.properties.get(name).copied().filter(|property| self.reflects(property))
    }

    /// Its own, those of its traits, and then the inherited ones. Leaves out the private properties of ancestors.
    pub fn reflected_properties(&self) -> impl Iterator<Item = &'static Property> {
        self.properties.values().copied().filter(|property| self.reflects(property))
    }

    fn reflects(&self, property: &Property) -> bool {
        property.visibility != Visibility::Private || property.class == self
    }
}

impl Property {
    /// An enum's `name` and `value` have none.
    pub fn declaration(&self) -> Option<&'static PropertyDecl> {
        Some(self.origin?.1)
    }

    pub fn annotated(&self) -> Option<Annotated> {
        self.origin.map(|(unit, decl)| Annotated::new(&decl.annotations, unit, Some(self.class)))
    }

    /// An untyped property that is given none has the default null.
    pub fn has_default(&self) -> bool {
        let is_implied = self.ty.is_none() && !self.modifiers.intersects(Modifiers::PROMOTED | Modifiers::VIRTUAL);
        is_implied || self.declaration().is_some_and(|decl| decl.default.is_some())
    }
}

impl Constant {
    pub fn annotated(&self) -> Annotated {
        Annotated::new(&self.origin.1.annotations, self.origin.0, Some(self.class))
    }

    pub fn declared_type(&self) -> Option<&'static TypeDecl> {
        self.origin.1.ty.as_ref()
    }
}

impl Function {
    /// Only a function in PHP has them. One that stands for a missing method has those of `__call`.
    pub fn annotated(&self) -> Option<Annotated> {
        let declaring = self.declaring();
        Some(Annotated::new(&declaring.bytecode()?.annotations, declaring.unit()?, self.scope))
    }
}

impl Callable {
    pub fn of_function(function: &'static Function) -> Self {
        Self::new(function, Value::UNDEF)
    }

    /// The caller has checked that the object is of the method's class.
    pub fn of_method(method: &'static Function, object: &Object) -> Self {
        Self::new(method, object.into())
    }

    pub fn of_static_method(method: &'static Function, called: &'static Class) -> Self {
        Self::new(method, called.as_this())
    }

    pub fn called_class(&self) -> Option<&'static Class> {
        Class::of_this(&self.this)
    }

    /// What a closure took from the function that made it, by name.
    pub fn captured_variables(&self) -> Array {
        let captures = self.closure.as_ref().and_then(|closure| closure.slots()[closure_slots::CAPTURES].as_array());
        let mut variables = Array::new();
        for (number, name) in self.function.bytecode().iter().flat_map(|code| &code.captures).enumerate() {
            if let Some(value) = captures.and_then(|captures| captures.get(number as i64)) {
                variables.insert(&Str::from(&name[..]), value.element_copy());
            }
        }
        variables
    }
}

impl Vm {
    /// What the object calls, if it is a closure.
    pub fn closure_target(&self, object: &Object) -> Option<Callable> {
        self.is_closure(object).then(|| closure::callable(object))
    }

    /// The `#[Deprecated]` that PHP shows on a deprecated built-in.
    pub fn annotate_deprecated(&mut self, deprecation: Deprecation) -> Annotated {
        if let Some(&known) = self.engine.cached::<FxHashMap<Deprecation, Annotated>>().get(&deprecation) {
            return known;
        }
        let argument = |(name, text): (&str, &str)| {
            let value = Initializer::Literal(Literal::Str(text.as_bytes().into()));
            (Some(name.as_bytes().into()), Expression { value, text: [].into(), is_constant_name: false })
        };
        let given = [("since", deprecation.since), ("message", deprecation.advice)];
        let arguments = given.into_iter().filter(|(_, text)| !text.is_empty()).map(argument).collect();
        let attribute = Attribute { name: b"Deprecated"[..].into(), arguments, line: 0 };
        let annotations = self.engine.cache.keep(Annotations { doc_comment: None, attributes: vec![attribute] });
        let annotated = Annotated::new(annotations, self.builtin_class("Deprecated").annotated().context.unit, None);
        self.engine.cached::<FxHashMap<Deprecation, Annotated>>().insert(deprecation, annotated);
        annotated
    }

    /// A built-in has no context, and its expressions are literals.
    pub fn evaluate_in(&mut self, context: Option<Context>, initializer: &Initializer) -> Result<Value> {
        match (context, initializer) {
            (Some(Context { unit, scope }), _) => self.evaluate(unit, initializer, scope),
            (None, Initializer::Literal(literal)) => Ok(plain_value(literal)),
            (None, Initializer::Code(_)) => unreachable!("only a function in PHP has code"),
        }
    }

    /// Whether this request has worked out the class's constants and defaults.
    pub fn is_class_initialized(&self, class: &Class) -> bool {
        self.is_filled(class.members)
    }

    /// As it was declared, whatever a static property holds now.
    pub fn declared_default(&mut self, property: &Property) -> Result<Option<Value>> {
        match property.default_initializer() {
            Some((unit, default)) => self.evaluate(unit, default, Some(property.class)).map(Some),
            None => Ok(property.has_default().then_some(Value::NULL)),
        }
    }

    /// Nothing if it has no value yet.
    pub fn static_value_of(&mut self, property: &Property) -> Result<Option<Value>> {
        self.initialize_class(property.class)?;
        // SAFETY: the value is copied before anything else runs.
        let value = unsafe { &*self.static_place(property) }.dereferenced();
        Ok((!value.is_undef()).then(|| value.clone()))
    }

    pub fn assign_static(&mut self, property: &Property, value: Value) -> Result<()> {
        self.initialize_class(property.class)?;
        let value = self.conform_to_property(property, value, false, "property")?;
        // SAFETY: a static property's value never moves.
        unsafe { self.assign(self.static_place(property), value) }.map(drop)
    }

    /// By name, with a closure's captures first. One that has not been reached yet shows its literal first value.
    pub fn static_variables(&self, callable: &Callable) -> Array {
        let mut variables = callable.captured_variables();
        for (number, (name, first)) in (0..).zip(callable.function.bytecode().iter().flat_map(|code| &code.statics)) {
            let value = self.static_variable(callable, number).or_else(|| first.as_ref().map(plain_value));
            variables.insert(&Str::from(&name[..]), value);
        }
        variables
    }

    /// Found by reading the code, so that running it need record nothing.
    pub fn constant_statements(&self) -> Vec<ConstantStatement> {
        let mut statements = Vec::new();
        let cache = &self.engine.cache;
        for function in cache.linked.iter().filter(|function| function.flags.contains(FunctionFlags::TOP_LEVEL)) {
            let unit = function.unit().filter(|unit| cache.units.is_loaded(unit) && !unit.may_be_swept());
            let Some((unit, code)) = unit.zip(function.bytecode()) else { continue };
            for instr in code.code.iter().filter(|instr| instr.op == Opcode::DeclareConstant) {
                let Some(Literal::Str(name)) = code.literal(instr.a) else { continue };
                let annotations = instr.x.checked_sub(1).map(|at| &unit.program.constant_annotations[at as usize]);
                let annotated = annotations.map(|annotations| Annotated::new(annotations, unit, None));
                statements.push(ConstantStatement { name, context: Context { unit, scope: None }, annotated });
            }
        }
        statements
    }

    /// In lower case.
    pub fn user_function_names(&self) -> impl Iterator<Item = Str> {
        self.request.functions.iter().map(|function| Str::from(&lowercase(&function.name)[..]))
    }

    pub fn builtin_function_names(&self) -> Vec<&'static [u8]> {
        let mut names: Vec<_> = self.engine.builtin_functions.keys().copied().collect();
        names.sort_unstable();
        names
    }

    /// Every built-in class and then the user's, each with the name that it was declared by: an alias is in lower case.
    pub fn all_classes(&mut self) -> Vec<(Str, &'static Class)> {
        let mut builtin_names: Vec<_> = self.engine.builtin_classes.values().map(|class| class.name).collect();
        builtin_names.sort_unstable();
        let mut all: Vec<_> = builtin_names.into_iter().map(|name| (name.into(), self.builtin_class(name))).collect();
        all.extend(self.request.classes.iter().map(|&(name, class)| (name.to_str(), class)));
        all
    }
}
