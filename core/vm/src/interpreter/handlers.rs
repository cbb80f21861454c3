//! The table of handlers: what each tries, and which pairs of them run as one.

use jitlab_bytecode::{BinaryOp, Comparison};
use jitlab_runtime::{Array, Value};

use super::calls::{call, return_literal, return_slot};
use super::dispatch::{Stop, Then, complete, dispatch, generic, jump_if, jump_unless, plain, settled, watched};
use super::leaf::{ANY, SLOT_AND_LITERAL, SLOTS};
use super::observer::{Observer, Plain};
use super::{fast, leaf};
use crate::Vm;
use crate::generic::Site;
use crate::generic::site::{A, B, C};
use crate::tier::Status;

type Step = fn(&mut Vm, Site) -> Stop;

trait Runs {
    /// Runs one instruction.
    fn run<O: Observer>(vm: &mut Vm, site: Site, then: impl Then) -> Stop;

    /// That, as a function of its own.
    fn step<O: Observer>(vm: &mut Vm, site: Site) -> Stop;

    /// Runs one instruction, and the next with no dispatch between them.
    fn step_before<Second: Runs>(vm: &mut Vm, site: Site) -> Stop;
}

fn count(value: &Value) -> Option<usize> {
    value.as_array().map(Array::len)
}

fn strlen(value: &Value) -> Option<usize> {
    value.as_str().map(|text| text.len())
}

/// First come the handlers that are whole functions. Each later line is how a handler's attempt ends the instruction,
/// the attempt, and the handler that takes over if it declines.
macro_rules! handlers {
    (
        $($whole:ident: $function:ident;)*
        |$vm:ident, $site:ident|
        $($name:ident: $ending:ident($attempt:expr) else $fallback:ident;)*
    ) => {
        /// A suffix says where the operands are: `S` for a slot and `K` for a literal.
        #[derive(Clone, Copy, Debug)]
        #[expect(dead_code, reason = "a few handlers are only fallen back on")]
        pub(crate) enum Handler { $($whole,)* $($name),* }

        const fn singles<O: Observer>() -> &'static [Step] {
            const { &[$($whole::step::<O> as Step,)* $($name::step::<O>),*] }
        }

        $(struct $whole;

        impl Runs for $whole {
            #[inline(always)]
            fn run<O: Observer>(vm: &mut Vm, site: Site, _: impl Then) -> Stop {
                Self::step::<O>(vm, site)
            }

            #[inline(never)]
            fn step<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
                $function::<O>(vm, site)
            }

            fn step_before<Second: Runs>(vm: &mut Vm, site: Site) -> Stop {
                Self::step::<Plain>(vm, site)
            }
        })*

        $(struct $name;

        impl Runs for $name {
            #[inline(always)]
            fn run<O: Observer>($vm: &mut Vm, $site: Site, then: impl Then) -> Stop {
                match $attempt {
                    Some(outcome) => $ending::<O>($vm, $site, outcome, then),
                    None => {
                        std::hint::cold_path();
                        $fallback::step::<O>($vm, $site)
                    }
                }
            }

            #[inline(never)]
            fn step<O: Observer>(vm: &mut Vm, site: Site) -> Stop {
                Self::run::<O>(vm, site, dispatch::<O>)
            }

            fn step_before<Second: Runs>(vm: &mut Vm, site: Site) -> Stop {
                Self::run::<Plain>(vm, site, #[inline(always)] |vm: &mut Vm, site: Site| {
                    Second::run::<Plain>(vm, site, dispatch::<Plain>)
                })
            }
        })*
    };
}

handlers! {
    Generic: generic;
    Watched: watched;
    Complete: complete;
    Call: call;
    Return: return_slot;
    ReturnLiteral: return_literal;

    |vm, site|
    CopyLiteral: plain(leaf::copy_literal(site)) else MoveOverShared;
    CopyVariable: plain(leaf::copy_variable(site)) else MoveOverShared;
    MoveTemp: plain(leaf::move_temp(site)) else MoveOverShared;
    MoveOverShared: plain(leaf::move_over_shared(site)) else Move;
    Move: settled(fast::r#move(site)) else Generic;
    Free: plain(leaf::let_go(site)) else FreeLast;
    FreeLast: settled(fast::free(site)) else Generic;
    LoadThis: plain(leaf::load_this(site)) else Generic;
    AppendFew: plain(leaf::append_few(site)) else Extend;
    Extend: settled(fast::extend(site).and(Some(Status::DONE))) else Concat;
    Join: settled(fast::join(site).and(Some(Status::DONE))) else Concat;
    Concat: settled(fast::concat(site)) else Generic;
    Compare: settled(fast::compare(site)) else Generic;
    Cast: plain(leaf::cast_to_same(site)) else Generic;
    Spaceship: plain(leaf::spaceship(site)) else Generic;
    Not: plain(leaf::predicate(site, |site| leaf::truth(site).map(|truth| !truth))) else Generic;
    TypeIs: plain(leaf::predicate(site, leaf::has_type)) else Generic;
    Isset: plain(leaf::predicate(site, leaf::is_set)) else Generic;
    InstanceOf: plain(leaf::predicate(site, leaf::instance_of)) else Generic;
    CountSimply: plain(leaf::length(site, count)) else Count;
    Count: settled(fast::length(site, count)) else Generic;
    StrlenSimply: plain(leaf::length(site, strlen)) else Strlen;
    Strlen: settled(fast::length(site, strlen)) else Generic;

    Add: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Add)) else Arithmetic;
    AddSS: plain(leaf::arithmetic::<SLOTS>(site, BinaryOp::Add)) else Arithmetic;
    AddSK: plain(leaf::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::Add)) else Arithmetic;
    Sub: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Sub)) else Arithmetic;
    SubSS: plain(leaf::arithmetic::<SLOTS>(site, BinaryOp::Sub)) else Arithmetic;
    SubSK: plain(leaf::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::Sub)) else Arithmetic;
    Mul: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Mul)) else Arithmetic;
    MulSS: plain(leaf::arithmetic::<SLOTS>(site, BinaryOp::Mul)) else Arithmetic;
    MulSK: plain(leaf::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::Mul)) else Arithmetic;
    Div: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Div)) else Arithmetic;
    Mod: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Mod)) else Arithmetic;
    BitAnd: plain(leaf::arithmetic::<ANY>(site, BinaryOp::BitAnd)) else Arithmetic;
    BitOr: plain(leaf::arithmetic::<ANY>(site, BinaryOp::BitOr)) else Arithmetic;
    BitXor: plain(leaf::arithmetic::<ANY>(site, BinaryOp::BitXor)) else Arithmetic;
    Shl: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Shl)) else Arithmetic;
    Shr: plain(leaf::arithmetic::<ANY>(site, BinaryOp::Shr)) else Arithmetic;
    AddFloats: plain(leaf::proved_floats(site, BinaryOp::Add)) else Generic;
    SubFloats: plain(leaf::proved_floats(site, BinaryOp::Sub)) else Generic;
    MulFloats: plain(leaf::proved_floats(site, BinaryOp::Mul)) else Generic;
    ModSK: plain(leaf::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::Mod)) else Arithmetic;
    BitAndSK: plain(leaf::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::BitAnd)) else Arithmetic;
    ShrSK: plain(leaf::arithmetic::<SLOT_AND_LITERAL>(site, BinaryOp::Shr)) else Arithmetic;
    Arithmetic: settled(fast::arithmetic(site)) else ArithmeticOnScalars;
    ArithmeticOnScalars: settled(fast::arithmetic_on_scalars(site)) else Generic;
    Increment: plain(leaf::step(site, 1)) else Update;
    Decrement: plain(leaf::step(site, -1)) else Update;
    Update: settled(fast::update(site)) else Generic;

    Jump: jump_if(Some(true)) else Generic;
    JumpIfTrue: jump_if(leaf::boolean(site)) else IfOtherTrue;
    JumpIfFalse: jump_unless(leaf::boolean(site)) else UnlessOtherTrue;
    IfOtherTrue: jump_if(leaf::other_truth(site)) else IfAnyTrue;
    UnlessOtherTrue: jump_unless(leaf::other_truth(site)) else UnlessAnyTrue;
    IfAnyTrue: jump_if(fast::truth(site)) else Generic;
    UnlessAnyTrue: jump_unless(fast::truth(site)) else Generic;
    JumpIfType: jump_if(leaf::has_type(site)) else IfAnyType;
    IfAnyType: jump_if(fast::has_type(site)) else Generic;
    JumpIfPassed: jump_unless(Some(site.slot(A).is_undef())) else Generic;
    JumpIfByRef: jump_if(Some(fast::callee(site, A).takes_by_ref(site.op.x))) else Generic;
    IfLess: jump_if(leaf::comparison::<ANY>(site, Comparison::Less)) else Branch;
    IfLessSS: jump_if(leaf::comparison::<SLOTS>(site, Comparison::Less)) else Branch;
    IfLessSK: jump_if(leaf::comparison::<SLOT_AND_LITERAL>(site, Comparison::Less)) else Branch;
    UnlessLess: jump_unless(leaf::comparison::<ANY>(site, Comparison::Less)) else Branch;
    UnlessLessSS: jump_unless(leaf::comparison::<SLOTS>(site, Comparison::Less)) else Branch;
    UnlessLessSK: jump_unless(leaf::comparison::<SLOT_AND_LITERAL>(site, Comparison::Less)) else Branch;
    IfLessOrEqualSS: jump_if(leaf::comparison::<SLOTS>(site, Comparison::LessOrEqual)) else Branch;
    IfIdenticalSK: jump_if(leaf::identical::<SLOT_AND_LITERAL>(site)) else Branch;
    UnlessIdenticalSK: jump_unless(leaf::identical::<SLOT_AND_LITERAL>(site)) else Branch;
    IfLessOrEqual: jump_if(leaf::comparison::<ANY>(site, Comparison::LessOrEqual)) else Branch;
    UnlessLessOrEqual: jump_unless(leaf::comparison::<ANY>(site, Comparison::LessOrEqual)) else Branch;
    IfEqual: jump_if(leaf::comparison::<ANY>(site, Comparison::Equal)) else Branch;
    UnlessEqual: jump_unless(leaf::comparison::<ANY>(site, Comparison::Equal)) else Branch;
    IfIdentical: jump_if(leaf::identical::<ANY>(site)) else Branch;
    UnlessIdentical: jump_unless(leaf::identical::<ANY>(site)) else Branch;
    Branch: jump_if(fast::branch(site)) else Generic;

    NewArray: plain(Some(fast::new_array(site))) else Generic;
    AddItem: plain(leaf::push(site, site.slot(A), B)) else AddElement;
    Push: plain(site.borrowed_place().and_then(|array| leaf::push(site, array, C))) else SetDim;
    AddElement: settled(fast::add_element(site)) else Generic;
    GetIndexSS: plain(leaf::get_index::<SLOTS>(site)) else GetByte;
    GetIndexSK: plain(leaf::get_index::<SLOT_AND_LITERAL>(site)) else GetByte;
    GetByte: plain(leaf::get_byte(site)) else GetNamed;
    GetListItem: plain(leaf::get_index::<SLOT_AND_LITERAL>(site)) else Generic;
    GetKey: plain(leaf::get_key(site)) else GetNamed;
    GetNamed: plain(leaf::get_named(site)) else GetDim;
    GetDim: settled(fast::get_dim(site)) else Generic;
    GetNamedQuietly: plain(leaf::get_named_quietly(site)) else GetDimQuiet;
    IssetNamed: plain(leaf::isset_named(site)) else IssetDim;
    GetDimQuiet: settled(fast::get_dim_quiet(site)) else Generic;
    IssetDim: settled(fast::isset_dim(site)) else Generic;
    DimPlace: plain(fast::dim_place(site)) else Generic;
    SetIndex: settled(leaf::set_index(site).map(|()| Status::DONE)) else ReplaceIndex;
    ReplaceIndex: settled(fast::replace_index(site)) else SetDim;
    SetDim: settled(fast::set_dim(site)) else Generic;
    UpdateDim: settled(fast::update_dim(site)) else Generic;
    IterInit: plain(leaf::iter_init(site)) else Generic;
    IterNext: plain(leaf::iter_next(site)) else IterNextOverShared;
    IterNextOverShared: settled(leaf::iter_next_over_shared(site)) else IterNextAny;
    IterNextAny: settled(fast::iter_next(site)) else Generic;
    IterKey: plain(leaf::iter_key(site)) else IterKeyAny;
    IterKeyAny: settled(fast::iter_key(site)) else Generic;

    GetPropSimply: plain(leaf::get_prop_of_first(site)) else GetPropOfMany;
    GetPropOfMany: plain(leaf::get_prop(site)) else GetProp;
    GetPropOfTemp: plain(leaf::get_prop_of_temp(site)) else GetProp;
    GetProp: settled(fast::get_prop(site)) else GetAnyProp;
    GetAnyProp: settled(fast::get_any_prop(vm, site)) else Generic;
    IssetProp: plain(leaf::predicate(site, leaf::isset_prop)) else Generic;
    PropPlace: plain(fast::prop_place(site)) else Generic;
    SetPropSimply: settled(leaf::set_prop(site).map(|()| Status::DONE)) else SetProp;
    SetProp: settled(fast::set_prop(site)) else Generic;
    UpdateProp: settled(fast::update_prop(site)) else Generic;
    GlobalPlace: plain(fast::global_place(vm, site)) else Generic;
    MakeRef: plain(fast::share_reference(site)) else Generic;
    BindRef: settled(fast::bind_ref(vm, site)) else Generic;
    StaticProp: plain(leaf::static_prop(vm, site)) else Generic;
    Constant: settled(fast::constant(vm, site)) else Generic;
    ClassConstant: settled(fast::class_constant(vm, site)) else Generic;

    InitFunction: plain(fast::init_function(vm, site)) else Generic;
    InitMethod: plain(leaf::init_method_of_first(site)) else InitAnyMethod;
    InitAnyMethod: plain(fast::init_method(site)) else Generic;
    InitOwnStatic: plain(fast::init_own_static(site)) else InitStaticMethod;
    InitNamedStatic: plain(fast::init_named_static(vm, site)) else InitStaticMethod;
    InitStaticMethod: plain(fast::init_static_method(vm, site)) else Generic;
    New: settled(fast::new(vm, site)) else Generic;
    InitConstructor: plain(fast::init_constructor(site)) else Generic;
    SendVar: plain(leaf::send_var(site)) else SendAny;
    SendAny: settled(fast::send_var(site)) else Generic;
    CheckParam: plain(leaf::check_type(site)) else CheckClass;
    CheckReturnInPlace: plain(leaf::check_type(site)) else CheckClass;
    CheckClass: plain(fast::check_in_place(vm, site)) else Generic;
    CheckReturn: settled(fast::check_return(vm, site)) else Generic;
}

/// Each line pairs every handler on its left with every one on its right.
macro_rules! pairs {
    ($([$($first:ident)*] $seconds:tt;)*) => { &[$($(pairs!($first $seconds)),*),*] };
    ($first:ident [$($second:ident)*]) => {
        &[$((Handler::$first, Handler::$second, $first::step_before::<$second>)),*]
    };
}

/// Instructions that often follow one another. The second keeps its own handler, for jumps to it.
const PAIRS: &[&[(Handler, Handler, Step)]] = pairs! {
    [Increment AddSS] [IfLessSS IfLessSK IfLessOrEqualSS];
    [InitFunction InitMethod SendVar CopyLiteral CopyVariable] [SendVar CopyLiteral CopyVariable Call];
    [InitOwnStatic InitNamedStatic InitConstructor JumpIfByRef] [SendVar GetPropSimply];
    [GetPropSimply SubSK] [Call];
    [CheckParam] [CheckParam JumpIfPassed];
    [GlobalPlace] [MakeRef];
    [AppendFew] [AppendFew];
    [JumpIfPassed] [CopyLiteral];
    [CheckReturn CheckReturnInPlace] [Return];
    [SetPropSimply] [ReturnLiteral];
    [IssetNamed IssetProp InstanceOf Isset GetPropSimply GetIndexSS] [JumpIfTrue JumpIfFalse];
    [GetNamedQuietly GetPropSimply] [JumpIfType];
    [AddSS AddSK SubSS MulSS MulSK GetIndexSS GetPropSimply] [AddSS AddSK SubSS MulSS GetIndexSS GetPropSimply];
    [AddFloats SubFloats MulFloats] [AddFloats SubFloats MulFloats];
};

const SINGLE_COUNT: usize = singles::<Plain>().len();

/// What the tables hold, and where: first each handler alone, then the pairs.
struct Layout {
    steps: [Step; 256],
    /// By a handler and the one after it.
    indices: [[u8; SINGLE_COUNT]; SINGLE_COUNT],
}

/// An observer must see each instruction, so for any but the plain one a pair is only its first handler.
const fn layout<O: Observer>() -> Layout {
    let mut layout = Layout { steps: [Generic::step::<O>; _], indices: [[0; _]; _] };
    let (mut index, mut row) = (0, 0);
    while index < SINGLE_COUNT {
        (layout.steps[index], layout.indices[index]) = (singles::<O>()[index], [index as u8; _]);
        index += 1;
    }
    while row < PAIRS.len() {
        let mut rest = PAIRS[row];
        while let [(first, second, both), others @ ..] = rest {
            layout.steps[index] = if O::TIERED { singles::<O>()[*first as usize] } else { *both };
            layout.indices[*first as usize][*second as usize] = index as u8;
            (index, rest) = (index + 1, others);
        }
        row += 1;
    }
    layout
}

#[inline(always)]
pub fn table<O: Observer>() -> &'static [Step; 256] {
    const { &layout::<O>().steps }
}

impl Handler {
    /// Where the tables have this handler, for an instruction that `next` follows.
    pub fn index_before(self, next: Self) -> u8 {
        static INDICES: [[u8; SINGLE_COUNT]; SINGLE_COUNT] = layout::<Plain>().indices;
        INDICES[self as usize][next as usize]
    }
}
