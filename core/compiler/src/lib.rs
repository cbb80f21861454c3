//! Compiles PHP source to bytecode, in one walk over the syntax tree.
//!
//! The parser checks most of PHP's rules, and [`diagnostics`] rewords what it finds. The walk checks the rest: those that
//! need names resolved or constants folded.
//!
//! This crate is internal to jitlab.

#![forbid(unsafe_code)]

mod declarations;
mod diagnostics;
mod emit;
mod export;
mod expressions;
mod names;
mod scan;
mod source;
mod statements;

use jitlab_bytecode::{Bytes, ClassId, Function, FunctionFlags, FunctionId, Literal, Notice, Opcode, Operand, Program};
use php_ast::{ExprKind, Span};
use php_rs_parser::bumpalo::Bump;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::declarations::class::ClassContext;
use crate::diagnostics::rejection;
use crate::emit::builder::Builder;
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
    /// PHP throws a `ParseError`.
    Parse,
    /// PHP throws a `CompileError`, as it does for modifiers that do not go together.
    Modifiers,
    Fatal,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message} on line {line}")]
pub struct CompileError {
    pub kind: ErrorKind,
    /// With [`jitlab_bytecode::stand_ins`] for bytes that are not UTF-8.
    pub message: String,
    pub line: u32,
    /// Those of the lines before the error.
    pub notices: Vec<Notice>,
}

impl CompileError {
    fn new(kind: ErrorKind, message: impl Into<String>, line: u32) -> Self {
        Self { kind, message: message.into(), line, notices: Vec::new() }
    }
}

/// What PHP's settings change about compilation.
#[derive(Default)]
pub struct Dialect {
    /// `short_open_tag` is off, so `<?` alone is text.
    pub forbids_short_tags: bool,
    /// From `disable_functions`, in lower case. A call to one of these never becomes an opcode.
    pub disabled_functions: Vec<&'static [u8]>,
}

impl Dialect {
    fn is_disabled(&self, function: &str) -> bool {
        self.disabled_functions.contains(&function.as_bytes())
    }
}

/// `file` is what `__FILE__` gives. Deeply nested source needs a large stack.
pub fn compile(source: &[u8], file: &[u8], kind: SourceKind) -> Result<Program, CompileError> {
    compile_with(source, file, kind, &Dialect::default())
}

pub fn compile_with(source: &[u8], file: &[u8], kind: SourceKind, dialect: &Dialect) -> Result<Program, CompileError> {
    let mut source = Source::new(source, kind, dialect);
    match compile_source(&source, file, kind) {
        Err(error) if error.message == rejection::TOO_DEEP => {
            source.flatten_else_if_chains();
            compile_source(&source, file, kind)
        }
        compiled => compiled,
    }
}

fn compile_source(source: &Source, file: &[u8], kind: SourceKind) -> Result<Program, CompileError> {
    let arena = Bump::new();
    let parsed = source.parse(&arena);
    let statements = &parsed.program.stmts;
    let broken_rule = rejection::review(source, &parsed.errors, statements)?;
    Compiler::new(source, &arena, file, statements, broken_rule).top_level(statements, kind)
}

const E_WARNING: u32 = 2;
const E_COMPILE_WARNING: u32 = 128;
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
    /// The `N` of the `declare(ticks=N)` that is in force, or zero.
    ticks: u32,
    /// The parameters of the functions that exist before the file runs, by qualified name in lower case.
    hoisted: FxHashMap<String, &'a [Param<'a>]>,
    /// Those of them that have been compiled. PHP checks calls to these while it compiles, and others when they run.
    declared_functions: FxHashSet<String>,
    halt_offset: Option<usize>,
    /// Declarations by source offset: `finally` blocks and loop conditions are compiled more than once.
    function_ids: FxHashMap<(u32, bool), FunctionId>,
    class_ids: FxHashMap<u32, ClassId>,
    anonymous_classes: u32,
    finally_copies: u32,
    /// Remembering what failed to fold keeps folding linear.
    unfoldable: FxHashSet<*const Expr<'a>>,
    /// Notices by source offset, so that code that is compiled twice gives each once.
    noticed: FxHashSet<(u32, String)>,
    /// The error on the earliest line. The walk goes on after it, and its output is dropped.
    error: Option<CompileError>,
}

impl<'a> Compiler<'a> {
    fn new(
        source: &'a Source<'a>,
        arena: &'a Bump,
        file: &[u8],
        statements: &'a [Stmt<'a>],
        error: Option<CompileError>,
    ) -> Self {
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
            ticks: 0,
            hoisted: scan::hoisted_functions(statements),
            halt_offset: statements.last().and_then(|last| source.halt_offset(last)),
            function_ids: FxHashMap::default(),
            class_ids: FxHashMap::default(),
            anonymous_classes: source.first_class_number(),
            finally_copies: 0,
            unfoldable: FxHashSet::default(),
            error,
            noticed: FxHashSet::default(),
            declared_functions: FxHashSet::default(),
        }
    }

    fn top_level(mut self, statements: &'a [Stmt<'a>], kind: SourceKind) -> Result<Program, CompileError> {
        self.top_statements(statements);
        let result = self.f.literal(if kind == SourceKind::File { Literal::Int(1) } else { Literal::Null });
        self.f.emit(Opcode::Return, Operand::None, [result]);
        if let Some(mut error) = self.error {
            error.notices.extend(self.program.notices.into_iter().filter(|notice| notice.line < error.line));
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
        if self.error.as_ref().is_none_or(|earlier| earlier.line > self.f.line) {
            self.error = Some(CompileError::new(ErrorKind::Fatal, message, self.f.line));
        }
    }

    fn notice(&mut self, level: u32, cause: Span, message: impl Into<String>) {
        self.notice_on_line(level, cause.start, self.source.line(cause.start), message.into());
    }

    fn notice_on_line(&mut self, level: u32, offset: u32, line: u32, message: String) {
        if self.noticed.insert((offset, message.clone())) {
            self.program.notices.push(Notice { level, message, line });
        }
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

/// A name as messages show it: that of an anonymous class ends at its NUL.
fn shown(name: &[u8]) -> String {
    jitlab_bytecode::stand_ins::encode(name.split(|&byte| byte == 0).next().unwrap_or(name)).into_owned()
}

fn unparenthesized<'a>(mut expr: &'a Expr<'a>) -> &'a Expr<'a> {
    while let ExprKind::Parenthesized(inner) = expr.kind {
        expr = inner;
    }
    expr
}
