//! Constant expressions: `const` statements, and the rules for them and for defaults that the parser cannot check.

use jitlab_bytecode::{CastKind, Literal, Opcode, Operand, TypeDecl, TypeSet};
use php_ast::ConstItem;

use crate::emit::builder::peek;
use crate::expressions::chain::{Chain, Fetch, Root};
use crate::expressions::condition::Test;
use crate::names::SymbolKind;
use crate::{Compiler, Expr};

fn type_name(value: &Literal) -> &'static str {
    match value {
        Literal::Null => "null",
        Literal::Bool(_) => "bool",
        Literal::Int(_) => "int",
        Literal::Float(_) => "float",
        Literal::Str(_) => "string",
        Literal::Array(_) => "array",
    }
}

impl<'a> Compiler<'a> {
    pub(crate) fn declare_constant(&mut self, constant: &'a ConstItem<'a, 'a>) {
        let name = self.declare_name(SymbolKind::Constant, &constant.name);
        let (name, value) = (self.f.literal(Literal::Str(name)), self.constant_operand(&constant.value));
        let annotations = self.annotations(None, &constant.attributes);
        let mut number = 0;
        if !annotations.attributes.is_empty() {
            self.program.constant_annotations.push(annotations);
            number = self.program.constant_annotations.len() as u32;
        }
        self.f.effect(Opcode::DeclareConstant, [name, value]).x = number;
    }

    fn constant_operand(&mut self, value: &'a Expr<'a>) -> Operand {
        self.in_constant_expression(|this| this.scoped(|this| this.operand(value)))
    }

    pub(crate) fn in_constant_expression<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.f.is_constant, true);
        let result = compile(self);
        self.f.is_constant = outer;
        result
    }

    /// `role` is as in "default value for parameter $x".
    pub(crate) fn check_known_value(
        &mut self,
        value: &Literal,
        ty: Option<&TypeDecl>,
        role: impl FnOnce(&Self) -> String,
    ) {
        if let Some(ty) = ty.filter(|ty| !ty.types.contains(TypeSet::of(value))) {
            self.fail(format!("Cannot use {} as {} of type {}", type_name(value), role(self), ty.text));
        }
    }

    /// In a constant expression only an array can be unpacked.
    pub(crate) fn require_array(&mut self, value: Operand) {
        let is_array = self.f.label();
        Test::Type(TypeSet::ARRAY, peek(value)).emit_branch(&mut self.f, true, is_array);
        self.throw_error("Only arrays can be unpacked in constant expression");
        self.f.bind(is_array);
    }

    /// In a constant expression the only objects whose properties can be read are the cases of enums. Gives the
    /// object and the name of the property, once that is checked.
    pub(crate) fn enum_property(&mut self, owner: &Chain, name: Operand) -> (Chain, Operand) {
        let (object, text) = (self.f.push(), self.f.push());
        owner.read(&mut self.f, Fetch::Read, object);
        self.f.emit(Opcode::Cast, text, [name]).x = CastKind::String as u32;
        let (is_allowed, is_case, unit_enum) = (self.f.label(), self.f.next_temp(), self.string("UnitEnum"));
        Test::Type(TypeSet::OBJECT, peek(object)).emit_branch(&mut self.f, false, is_allowed);
        self.f.emit(Opcode::InstanceOf, is_case, [peek(object), unit_enum]);
        Test::Truth(is_case).emit_branch(&mut self.f, true, is_allowed);
        self.throw_error("Fetching properties on non-enums in constant expressions is not allowed");
        self.f.bind(is_allowed);
        (Chain::at(Root::Value(object)), text)
    }
}
