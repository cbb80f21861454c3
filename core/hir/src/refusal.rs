//! Why an instruction was left to its generic implementation, or a call was not inlined.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Refusal {
    SwitchedOff,
    Hooked,
    Deoptimized,
    NoFastPath,
    NeverRan,
    OperandTypes,
    SometimesReference,
    UnknownPlace,
    ResultIsUsed,
    Missing,
    Uncached,
    TooManyClasses,
    Restricted,
    Coercion,
    DynamicVariables,
    NamedArgument,

    UnknownCallee,
    TooManyCallees,
    Variadic,
    Generator,
    NeedsOwnFrame,
    TooLarge,
    MakesCalls,
    TooDeep,
    Recursive,
    OverBudget,
    ArgumentsDoNotFit,
    UnusualReturn,
    NotRecorded,
}

impl Refusal {
    /// It follows "because".
    pub fn reason(self) -> &'static str {
        match self {
            Self::SwitchedOff => "that optimization is switched off",
            Self::Hooked => "it has a hook",
            Self::Deoptimized => "a guess here was wrong before",
            Self::NoFastPath => "it has no fast path",
            Self::NeverRan => "it has no profile",
            Self::OperandTypes => "it has no fast path for these types",
            Self::SometimesReference => "an operand is only sometimes a reference",
            Self::UnknownPlace => "an earlier link of its chain is generic",
            Self::ResultIsUsed => "the assignment's result is used",
            Self::Missing => "what it names has been missing, undeclared or magic",
            Self::Uncached => "its class or its member is computed, or has not been found",
            Self::TooManyClasses => "it has seen too many classes",
            Self::Restricted => "the property's type or access needs a check",
            Self::Coercion => "the value needs coercion to the declared type",
            Self::DynamicVariables => "its function's variables can be reached by name",
            Self::NamedArgument => "the argument is named",
            Self::UnknownCallee => "its callee is not known",
            Self::TooManyCallees => "it has seen too many callees",
            Self::Variadic => "the callee is variadic",
            Self::Generator => "the callee is a generator",
            Self::NeedsOwnFrame => "the callee returns a reference, or reaches its variables by name",
            Self::TooLarge => "the callee is too large",
            Self::MakesCalls => "the callee makes calls that need its frame",
            Self::TooDeep => "it is too deep in inlined calls",
            Self::Recursive => "it is recursive",
            Self::OverBudget => "hotter calls have used up the region's budget",
            Self::ArgumentsDoNotFit => "the arguments do not fit the parameters as they are",
            Self::UnusualReturn => "a return of the callee needs its generic implementation",
            Self::NotRecorded => "no trace has gone through it",
        }
    }
}
