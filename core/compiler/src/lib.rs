//! Compiles PHP source to bytecode, in one walk over the syntax tree.
//!
//! The parser rejects what `php -l` rejects, so the walk can take the tree to be a legal program.
//! This crate is internal to jitlab.

mod annotation;
mod assemble;
mod assign;
mod builder;
mod call;
mod chain;
mod class;
mod condition;
mod control;
mod expr;
mod fold;
mod function;
mod names;
mod property;
mod scan;
mod source;
mod stmt;
mod types;

use jitlab_bytecode::{Bytes, ClassId, Function, FunctionFlags, FunctionId, Literal, Notice, Opcode, Operand, Program};
use php_ast::{ExprKind, Span};
use php_rs_parser::bumpalo::Bump;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::builder::Builder;
use crate::class::ClassContext;
use crate::names::Namespace;
use crate::scan::Scan;
use crate::source::Source;

// The tree borrows from its arena and from the source, and the compiler outlives neither.
type Expr<'a> = php_ast::Expr<'a, 'a>;
type Stmt<'a> = php_ast::Stmt<'a, 'a>;
type Param<'a> = php_ast::Param<'a, 'a>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    File,
    /// Starts in PHP mode, and gives null unless it returns something.
    Eval,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Parse,
    Fatal,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message} on line {line}")]
pub struct CompileError {
    pub kind: ErrorKind,
    pub message: String,
    pub line: u32,
}

/// `file` is what `__FILE__` gives. Deeply nested source needs a large stack.
pub fn compile(source: &[u8], file: &[u8], kind: SourceKind) -> Result<Program, CompileError> {
    let source = Source::new(source, kind);
    let arena = Bump::new();
    let tree = source.parse(&arena)?;
    Compiler::new(&source, &arena, file, &tree.stmts).top_level(&tree.stmts, kind)
}

const E_WARNING: u32 = 2;
const E_DEPRECATED: u32 = 8192;

struct Compiler<'a> {
    source: &'a Source<'a>,
    arena: &'a Bump,
    program: Program,
    /// The innermost function being compiled.
    f: Builder<'a>,
    class: Option<ClassContext<'a>>,
    /// The property whose default or hooks are being compiled.
    property: Option<&'a str>,
    namespace: Namespace,
    strict_types: bool,
    /// The parameters of the functions that exist before the file runs, by qualified name in lower case.
    hoisted: FxHashMap<String, &'a [Param<'a>]>,
    halt_offset: Option<usize>,
    /// Declarations by source offset: `finally` blocks and loop conditions are compiled more than once.
    function_ids: FxHashMap<(u32, bool), FunctionId>,
    class_ids: FxHashMap<u32, ClassId>,
    anonymous_classes: u32,
    finally_copies: u32,
    /// Remembering what failed to fold keeps folding linear.
    unfoldable: FxHashSet<*const Expr<'a>>,
    /// The first error. The walk goes on after it, and its output is dropped.
    error: Option<CompileError>,
}

impl<'a> Compiler<'a> {
    fn new(source: &'a Source<'a>, arena: &'a Bump, file: &[u8], statements: &'a [Stmt<'a>]) -> Self {
        let flags = FunctionFlags::TOP_LEVEL | FunctionFlags::DYNAMIC_VARIABLES;
        let main = Function { flags, line: 1, ..Function::default() };
        Self {
            source,
            arena,
            program: Program { file: file.into(), functions: vec![Function::default()], ..Program::default() },
            f: Builder::new(main, Scan::of_statements(statements).labels),
            class: None,
            property: None,
            namespace: Namespace::default(),
            strict_types: false,
            hoisted: scan::hoisted_functions(statements),
            halt_offset: statements.last().and_then(|last| source.halt_offset(last)),
            function_ids: FxHashMap::default(),
            class_ids: FxHashMap::default(),
            anonymous_classes: 0,
            finally_copies: 0,
            unfoldable: FxHashSet::default(),
            error: None,
        }
    }

    fn top_level(mut self, statements: &'a [Stmt<'a>], kind: SourceKind) -> Result<Program, CompileError> {
        self.top_statements(statements);
        let result = self.f.literal(if kind == SourceKind::File { Literal::Int(1) } else { Literal::Null });
        self.f.emit(Opcode::Return, Operand::None, [result]);
        if let Some(error) = self.error {
            return Err(error);
        }
        self.program.functions[Program::MAIN.0 as usize] = self.f.finish();
        for function in &mut self.program.functions {
            function.flags.set(FunctionFlags::STRICT_TYPES, self.strict_types);
        }
        Ok(self.program)
    }

    /// Gives the instructions that follow the line on which `span` starts.
    fn locate(&mut self, span: Span) {
        self.f.line = self.source.line(span.start);
    }

    fn fail(&mut self, message: impl Into<String>) {
        self.error.get_or_insert(CompileError { kind: ErrorKind::Fatal, message: message.into(), line: self.f.line });
    }

    fn notice(&mut self, level: u32, message: String) {
        self.program.notices.push(Notice { level, message, line: self.f.line });
    }

    fn bytes(&self, text: &str) -> Bytes {
        self.source.original(text.as_bytes())
    }

    fn string(&mut self, text: &str) -> Operand {
        self.f.literal(Literal::Str(self.bytes(text)))
    }

    fn variable(&mut self, name: &'a str) -> Operand {
        let source = self.source;
        self.f.variable(name, || source.original(name.as_bytes()))
    }
}

fn unparenthesized<'a>(mut expr: &'a Expr<'a>) -> &'a Expr<'a> {
    while let ExprKind::Parenthesized(inner) = expr.kind {
        expr = inner;
    }
    expr
}
