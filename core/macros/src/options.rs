//! The arguments of `#[builtin("name", pure, intrinsic = Sqrt)]`, each of which is optional.

use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, LitStr, Token};

#[derive(Default)]
pub struct Options {
    pub name: Option<String>,
    pub is_pure: bool,
    /// A variant of `Intrinsic`.
    pub intrinsic: Option<Expr>,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            options.parse_one(input)?;
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}

impl Options {
    fn parse_one(&mut self, input: ParseStream) -> syn::Result<()> {
        if input.peek(LitStr) {
            self.name = Some(input.parse::<LitStr>()?.value());
            return Ok(());
        }
        let word: Ident = input.parse()?;
        if word == "pure" {
            self.is_pure = true;
        } else if word == "intrinsic" {
            input.parse::<Token![=]>()?;
            self.intrinsic = Some(input.parse()?);
        } else {
            return Err(Error::new_spanned(word, "expected a name in quotes, `pure` or `intrinsic = ...`"));
        }
        Ok(())
    }
}
