//! `sprintf` and its kin.

use jitlab_runtime::number::{format_float, with_int_digits};
use jitlab_vm::builtin::Library;
use jitlab_vm::{Array, Level, Message, Result, Str, Thrown, Value, Vm, builtin, builtins};

use super::bytes::push_cycled;
use crate::running::running_name;

pub(super) static LIBRARY: Library =
    Library { functions: builtins![sprintf, vsprintf, printf, vprintf], ..Library::EMPTY };

const INT_MAX: usize = i32::MAX as usize;
const MAX_FLOAT_PRECISION: i64 = 53;

#[builtin]
fn sprintf(vm: &mut Vm, format: &Str, values: &[Value]) -> Result<Str> {
    self::format(vm, format, values)
}

#[builtin]
fn vsprintf(vm: &mut Vm, format: &Str, values: &Array) -> Result<Str> {
    format_array(vm, format, values)
}

#[builtin]
fn printf(vm: &mut Vm, format: &Str, values: &[Value]) -> Result<usize> {
    let text = self::format(vm, format, values)?;
    vm.request.output.write(&text);
    Ok(text.len())
}

#[builtin]
fn vprintf(vm: &mut Vm, format: &Str, values: &Array) -> Result<usize> {
    let text = format_array(vm, format, values)?;
    vm.request.output.write(&text);
    Ok(text.len())
}

/// Formats the variadic arguments of the running built-in.
pub(crate) fn format(vm: &mut Vm, format: &[u8], arguments: &[Value]) -> Result<Str> {
    Formatter::run(vm, format, arguments)?.map_err(|needed| {
        let fixed = vm.frames().next().map_or(1, |frame| frame.function.signature.params.len() - 1);
        let message = format!("{} arguments are required, {} given", needed + fixed, arguments.len() + fixed);
        vm.throw_new("ArgumentCountError", message)
    })
}

pub(crate) fn format_array(vm: &mut Vm, format: &[u8], arguments: &Array) -> Result<Str> {
    let arguments: Vec<Value> = arguments.values().map(Value::copied).collect();
    Formatter::run(vm, format, &arguments)?.map_err(|needed| {
        bad_format(vm, format!("The arguments array must contain {needed} items, {} given", arguments.len()))
    })
}

#[cold]
fn bad_format(vm: &mut Vm, message: impl Into<Message>) -> Thrown {
    vm.throw_new("ValueError", message)
}

/// The flags, width and precision of one conversion.
#[derive(Clone, Copy)]
struct Layout {
    padding: u8,
    left_aligned: bool,
    always_signed: bool,
    width: usize,
    precision: Option<i64>,
}

struct Formatter<'a> {
    rest: &'a [u8],
    arguments: &'a [Value],
    next_argument: usize,
    /// How many arguments the format has asked for.
    needed: usize,
    out: Str,
}

impl<'a> Formatter<'a> {
    /// Gives the text, or the number of arguments that it would take.
    fn run(vm: &mut Vm, format: &'a [u8], arguments: &'a [Value]) -> Result<std::result::Result<Str, usize>> {
        let out = Str::with_capacity(format.len() + 8 * arguments.len());
        let mut formatter = Self { rest: format, arguments, next_argument: 0, needed: 0, out };
        while let Some(at) = formatter.rest.iter().position(|&byte| byte == b'%') {
            formatter.out.push_bytes(&formatter.rest[..at]);
            formatter.rest = &formatter.rest[at + 1..];
            if formatter.eat(b'%') { formatter.out.push(b'%') } else { formatter.conversion(vm)? }
        }
        formatter.out.push_bytes(formatter.rest);
        Ok(if formatter.needed > arguments.len() { Err(formatter.needed) } else { Ok(formatter.out) })
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.rest.first() == Some(&byte) && self.rest.split_off_first().is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let add_digit = |number: usize, digit: &u8| (number * 10 + usize::from(digit - b'0')).min(INT_MAX);
        (!digits.is_empty()).then(|| digits.iter().fold(0, add_digit))
    }

    /// Reads `2$`, if that is next.
    fn position(&mut self, vm: &mut Vm) -> Result<Option<usize>> {
        let before = self.rest;
        match Some(self.number().unwrap_or(0)).filter(|_| self.eat(b'$')) {
            Some(0 | INT_MAX) => Err(bad_format(
                vm,
                format!("Argument number specifier must be greater than zero and less than {INT_MAX}"),
            )),
            Some(number) => Ok(Some(number - 1)),
            None => {
                self.rest = before;
                Ok(None)
            }
        }
    }

    fn argument(&mut self, position: Option<usize>) -> Option<&'a Value> {
        let index = position.unwrap_or(self.next_argument);
        self.next_argument += usize::from(position.is_none());
        self.needed = self.needed.max(index + 1);
        self.arguments.get(index)
    }

    /// Reads a width or a precision, which `*` takes from an argument.
    fn amount(&mut self, vm: &mut Vm, name: &str, least: i64) -> Result<i64> {
        let amount = if self.eat(b'*') {
            let position = self.position(vm)?;
            let given = self.argument(position).map_or(Some(0), Value::as_int);
            let given = given.ok_or_else(|| bad_format(vm, format!("{name} must be an integer")))?;
            Some(given).filter(|given| (least..=INT_MAX as i64).contains(given)).ok_or(least)
        } else {
            Some(self.number().unwrap_or(0) as i64).filter(|&written| written < INT_MAX as i64).ok_or(0)
        };
        amount.map_err(|least| bad_format(vm, format!("{name} must be between {least} and {INT_MAX}")))
    }

    fn layout(&mut self, vm: &mut Vm) -> Result<Layout> {
        let mut layout = Layout { padding: b' ', left_aligned: false, always_signed: false, width: 0, precision: None };
        loop {
            match *self.rest {
                [padding @ (b' ' | b'0'), ..] => layout.padding = padding,
                [b'-', ..] => layout.left_aligned = true,
                [b'+', ..] => layout.always_signed = true,
                [b'\''] => return Err(bad_format(vm, "Missing padding character")),
                [b'\'', padding, ..] => (layout.padding, self.rest) = (padding, &self.rest[1..]),
                _ => break,
            }
            self.rest = &self.rest[1..];
        }
        layout.width = self.amount(vm, "Width", 0)? as usize;
        if self.eat(b'.') {
            // A bare point means no decimals to a float, and nothing to the rest.
            let is_ignored = matches!(self.rest, [b's' | b'b' | b'o' | b'x' | b'X', ..]);
            layout.precision = Some(self.amount(vm, "Precision", -1)?).filter(|_| !is_ignored);
        }
        self.eat(b'l');
        Ok(layout)
    }

    fn conversion(&mut self, vm: &mut Vm) -> Result<()> {
        let position = self.position(vm)?;
        let layout = self.layout(vm)?;
        let Some(value) = self.argument(position) else { return Ok(()) };
        let Some(&specifier) = self.rest.split_off_first() else {
            return Err(bad_format(vm, "Missing format specifier at end of string"));
        };
        if layout.precision == Some(-1) && !b"gGhH".contains(&specifier) {
            let message = "Precision -1 is only supported for %g, %G, %h and %H";
            return Err(bad_format(vm, message));
        }
        let integer_layout =
            if layout.left_aligned && layout.padding == b'0' { Layout { padding: b' ', ..layout } } else { layout };
        match specifier {
            b's' => {
                let text = vm.to_str(value)?;
                let len = layout.precision.map_or(text.len(), |most| text.len().min(most as usize));
                self.pad(layout, b"", &text[..len]);
            }
            b'd' => with_int_digits(vm.to_int(value)?, |digits| self.pad_signed(integer_layout, digits)),
            b'u' => self.pad_unsigned(integer_layout, vm.to_int(value)? as u64, 10, false),
            b'b' | b'o' | b'x' | b'X' => {
                let radix = match specifier {
                    b'b' => 2,
                    b'o' => 8,
                    _ => 16,
                };
                match (vm.to_int(value)?, layout.precision) {
                    // PHP cuts these to nothing if there is a precision.
                    (_, Some(_)) => self.pad(layout, b"", b""),
                    (int, None) => self.pad_unsigned(layout, int as u64, radix, specifier == b'X'),
                }
            }
            b'c' => self.out.push(vm.to_int(value)? as u8),
            b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'h' | b'H' => self.float(vm, layout, specifier, value)?,
            b'%' => self.out.push(b'%'),
            _ => return Err(bad_format(vm, Str::concat(&[b"Unknown format specifier \"", &[specifier], b"\""]))),
        }
        Ok(())
    }

    fn float(&mut self, vm: &mut Vm, layout: Layout, specifier: u8, value: &Value) -> Result<()> {
        let float = vm.to_float(value)?;
        let mut precision = layout.precision.unwrap_or(6);
        if precision > MAX_FLOAT_PRECISION {
            let name = running_name(vm);
            let cut = format!("was truncated to PHP maximum of {MAX_FLOAT_PRECISION} digits");
            vm.raise(Level::Notice, format!("{name}(): Requested precision of {precision} digits {cut}"))?;
            precision = MAX_FLOAT_PRECISION;
        }
        if !float.is_finite() {
            self.out.push_bytes(if float.is_nan() {
                b"NaN"
            } else if float > 0.0 {
                b"INF"
            } else {
                b"-INF"
            });
            return Ok(());
        }
        let (sign, places) = (if float < 0.0 { "-" } else { "" }, precision as usize);
        let mut text = match specifier.to_ascii_lowercase() {
            b'f' => format!("{sign}{:.places$}", float.abs()),
            b'e' => {
                let text = format!("{sign}{:.places$E}", float.abs());
                if text.contains("E-") { text } else { text.replace('E', "E+") }
            }
            _ => format_float(float, precision as i32),
        };
        if matches!(specifier, b'e' | b'g' | b'h') {
            text = text.replace('E', "e");
        }
        self.pad_signed(layout, text.as_bytes());
        Ok(())
    }

    fn pad_unsigned(&mut self, layout: Layout, mut number: u64, radix: u64, upper_case: bool) {
        let alphabet = if upper_case { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
        let (mut digits, mut start) = ([0; 64], 64);
        while number > 0 || start == digits.len() {
            start -= 1;
            digits[start] = alphabet[(number % radix) as usize];
            number /= radix;
        }
        self.pad(layout, b"", &digits[start..]);
    }

    fn pad_signed(&mut self, layout: Layout, number: &[u8]) {
        match number {
            [b'-', digits @ ..] => self.pad(layout, b"-", digits),
            digits => self.pad(layout, if layout.always_signed { b"+" } else { b"" }, digits),
        }
    }

    fn pad(&mut self, layout: Layout, sign: &[u8], body: &[u8]) {
        let missing = layout.width.saturating_sub(sign.len() + body.len());
        if missing == 0 && sign.is_empty() {
            return self.out.push_bytes(body);
        }
        let [before, between, after] = match layout {
            Layout { left_aligned: true, .. } => [0, 0, missing],
            Layout { padding: b'0', .. } => [0, missing, 0],
            _ => [missing, 0, 0],
        };
        for (gap, part) in [(before, sign), (between, body), (after, b"")] {
            push_cycled(&mut self.out, &[layout.padding], gap);
            self.out.push_bytes(part);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::json_of;

    #[test]
    fn flags_widths_and_positions() {
        assert_eq!(
            json_of(r#"sprintf('%05d|%-4s|%+.2f|%x|%e|%2$.1s|%g', -42, "ab", 1.005, 255, 1234.5, 1e20)"#),
            r#"["-0042|ab  |+1.00|ff|1.234500e+3|a|1.0e+20"]"#
        );
    }
}
