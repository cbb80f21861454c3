//! Tells LLVM what LIR knows about memory: which accesses cannot overlap, and what a call leaves alone.
//!
//! Each alias class is a type of its own for type-based alias analysis. A call is harder, since it reads every class
//! but writes only some, and LLVM can only say "touches neither". So loads, and only loads, also belong to a scope
//! for their class, and a call lists the scopes that it does not write. Stores before it still count as read.

use std::collections::HashMap;

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::values::{BasicMetadataValueEnum, CallSiteValue, InstructionValue, MetadataValue};
use jitlab_lir::{AliasClass, AliasSet, Call};

/// Values of the `memory` attribute: two bits (read, write) each for arguments, inaccessible memory and the rest.
const MEMORY_NONE: u64 = 0;
const MEMORY_READ_WITH_HIDDEN_EFFECTS: u64 = 0b01_11_01;

pub struct Effects<'ctx> {
    context: &'ctx Context,
    type_tags: HashMap<Option<AliasClass>, MetadataValue<'ctx>>,
    scope_lists: HashMap<AliasSet, MetadataValue<'ctx>>,
}

impl<'ctx> Effects<'ctx> {
    pub fn new(context: &'ctx Context) -> Self {
        Self { context, type_tags: HashMap::new(), scope_lists: HashMap::new() }
    }

    pub fn describe_load(&mut self, load: InstructionValue<'ctx>, class: AliasClass) {
        self.tag_type(load, Some(class));
        attach(self.context, load, "alias.scope", self.scope_list(AliasSet::NONE.with(class)));
    }

    /// `None` is the exit buffer.
    pub fn describe_store(&mut self, store: InstructionValue<'ctx>, class: Option<AliasClass>) {
        self.tag_type(store, class);
    }

    pub fn describe_call(&mut self, site: CallSiteValue<'ctx>, instruction: InstructionValue<'ctx>, call: &Call) {
        let add = |name, value| site.add_attribute(AttributeLoc::Function, attribute(self.context, name, value));
        add("nounwind", 0);
        match call.writes {
            _ if call.pure => {
                add("memory", MEMORY_NONE);
                add("willreturn", 0);
            }
            AliasSet::NONE => add("memory", MEMORY_READ_WITH_HIDDEN_EFFECTS),
            AliasSet::ALL => {}
            AliasSet(written) => attach(self.context, instruction, "noalias", self.scope_list(AliasSet(!written))),
        }
    }

    fn tag_type(&mut self, access: InstructionValue<'ctx>, class: Option<AliasClass>) {
        let context = self.context;
        let tag = *self.type_tags.entry(class).or_insert_with(|| {
            let offset = context.i64_type().const_zero().into();
            let root = named_node(context, "memory", &[]).into();
            let ty = named_node(context, &format!("{class:?}"), &[root, offset]).into();
            context.metadata_node(&[ty, ty, offset])
        });
        attach(context, access, "tbaa", tag);
    }

    fn scope_list(&mut self, set: AliasSet) -> MetadataValue<'ctx> {
        let context = self.context;
        *self.scope_lists.entry(set).or_insert_with(|| {
            let domain = [named_node(context, "loads", &[]).into()];
            let scope = |class| named_node(context, &format!("{class:?}"), &domain).into();
            context.metadata_node(&set.classes().map(scope).collect::<Vec<_>>())
        })
    }
}

pub fn named_node<'ctx>(
    context: &'ctx Context,
    name: &str,
    rest: &[BasicMetadataValueEnum<'ctx>],
) -> MetadataValue<'ctx> {
    context.metadata_node(&[&[context.metadata_string(name).into()], rest].concat())
}

pub fn attach<'ctx>(context: &Context, instruction: InstructionValue<'ctx>, kind: &str, node: MetadataValue<'ctx>) {
    instruction.set_metadata(node, context.get_kind_id(kind)).expect("the metadata is a node");
}

pub fn attribute(context: &Context, name: &str, value: u64) -> Attribute {
    context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pipeline::Pipeline;
    use crate::{Level, Options};

    /// Whether a stored value has to be loaded again after `between`. The short and the standard pipeline must agree.
    fn reloads_after(between: &str) -> bool {
        let text = format!(
            "function \"f\"
            b0(v0: i64, v1: i64):
                store.i64 c1[v0], v1
                {between}
                v2 = load.i64 c1[v0]
                return v2"
        );
        let (lir, context) = (jitlab_lir::parse(&text).unwrap(), Context::create());
        let [short, standard] = [Level::Short, Level::O2].map(|level| {
            let pipeline = Pipeline::new(Options { level, ..Options::default() });
            pipeline.optimized_module(&lir, &context).unwrap().to_string().contains("= load ")
        });
        assert_eq!(short, standard);
        short
    }

    #[test]
    fn a_store_hides_only_its_own_class_and_offset() {
        assert!(!reloads_after("store.i64 c2[v1], v0"));
        assert!(!reloads_after("store.i64 c1[v0 + 8], v0"));
        assert!(reloads_after("store.i64 c1[v1], v0"));
    }

    #[test]
    fn a_call_hides_only_the_classes_that_it_writes() {
        assert!(!reloads_after("call 0x10(v0)"));
        assert!(!reloads_after("call 0x10(v0) writes [c0, c2]"));
        assert!(reloads_after("call 0x10(v0) writes [c1]"));
        assert!(reloads_after("call 0x10(v0) writes all"));
    }
}
