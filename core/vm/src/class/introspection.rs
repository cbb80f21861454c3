//! What Reflection may ask about declarations.

use jitlab_bytecode::ClassDecl;

use super::Class;

impl Class {
    pub fn declaration(&self) -> &'static ClassDecl {
        self.origin.expect("a linked class has a declaration").1
    }
}
