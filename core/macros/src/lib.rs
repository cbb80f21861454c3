//! The `#[builtin]` attribute, which turns a typed Rust function into a PHP function.
//!
//! `jitlab_vm::builtin` documents it. This crate is internal to jitlab.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Error, FnArg, ItemFn, LitStr, Pat, PatType, ReturnType, Type};

#[proc_macro_attribute]
pub fn builtin(name: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let name = syn::parse_macro_input!(name as Option<LitStr>);
    let function = syn::parse_macro_input!(item as ItemFn);
    expand(name, function).unwrap_or_else(Error::into_compile_error).into()
}

/// The pieces of the generated wrapper.
#[derive(Default)]
struct Wrapper {
    params: Vec<TokenStream>,
    extractions: Vec<TokenStream>,
    arguments: Vec<TokenStream>,
}

fn expand(php_name: Option<LitStr>, mut function: ItemFn) -> syn::Result<TokenStream> {
    let mut wrapper = Wrapper::default();
    for input in &mut function.sig.inputs {
        match input {
            FnArg::Typed(param) => wrapper.add(param)?,
            FnArg::Receiver(receiver) => return Err(Error::new_spanned(receiver, "write `this: &Object` instead")),
        }
    }
    let Wrapper { params, extractions, arguments } = wrapper;
    let (ident, visibility) = (&function.sig.ident, &function.vis);
    let php_name = php_name.map_or_else(|| ident.unraw().to_string(), |name| name.value());
    let returns = match &function.sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => quote!(#ty),
    };
    Ok(quote! {
        #[allow(clippy::too_many_arguments)]
        #function

        #[allow(non_camel_case_types)]
        #[doc(hidden)]
        #visibility struct #ident {}

        impl #ident {
            pub const BUILTIN: ::jitlab_vm::builtin::Builtin = ::jitlab_vm::builtin::Builtin {
                name: #php_name,
                params: &[#(#params),*],
                returns: <#returns as ::jitlab_vm::builtin::Returned>::TYPES,
                call: |vm, arguments| {
                    let mut arguments = arguments.iter_mut();
                    #(#extractions)*
                    let _ = &mut arguments;
                    let result = #ident(#(#arguments),*);
                    ::jitlab_vm::builtin::Returned::into_result(result)
                },
            };
        }
    })
}

impl Wrapper {
    fn add(&mut self, param: &mut PatType) -> syn::Result<()> {
        let Pat::Ident(pattern) = &*param.pat else {
            return Err(Error::new_spanned(&param.pat, "a built-in's parameter needs a name"));
        };
        let name = pattern.ident.unraw().to_string().trim_start_matches('_').to_owned();
        let (index, ty) = (self.params.len(), &param.ty);
        let local = format_ident!("argument_{index}");
        let default = take_attribute(&mut param.attrs, "default")?;
        let declared = take_attribute(&mut param.attrs, "php")?.map_or(quote!(None), |text| quote!(Some(#text)));
        let has_default = default.is_some();

        if name == "vm" {
            self.arguments.push(quote!(vm));
            return Ok(());
        }
        if name == "this" {
            self.extractions.push(quote!(let this = vm.this_of_builtin();));
            self.arguments.push(quote!(this));
            return Ok(());
        }
        if matches!(&**ty, Type::Reference(reference) if matches!(*reference.elem, Type::Slice(_))) {
            self.params.push(quote!(::jitlab_vm::builtin::BuiltinParam::variadic(#name, #declared)));
            self.extractions.push(quote! {
                let #local = ::jitlab_vm::builtin::variadic(vm, std::mem::take(&mut arguments).into_slice(), #index)?;
            });
        } else {
            let (spare, default) =
                (format_ident!("spare_{index}"), default.map_or(quote!(None::<bool>), |value| value));
            self.params.push(quote!(::jitlab_vm::builtin::BuiltinParam::of::<#ty>(#name, #declared, #has_default)));
            self.extractions.push(quote! {
                let mut #spare;
                let #local: #ty = match arguments.next() {
                    Some(slot) if !slot.is_undef() => ::jitlab_vm::builtin::extract(vm, slot, #index, #declared)?,
                    _ => {
                        #spare = ::jitlab_vm::Value::from(#default);
                        ::jitlab_vm::builtin::extract(vm, &mut #spare, #index, None)?
                    }
                };
            });
        }
        self.arguments.push(quote!(#local));
        Ok(())
    }
}

fn take_attribute(attributes: &mut Vec<Attribute>, name: &str) -> syn::Result<Option<TokenStream>> {
    let position = attributes.iter().position(|attribute| attribute.path().is_ident(name));
    position.map(|position| attributes.remove(position).parse_args()).transpose()
}
