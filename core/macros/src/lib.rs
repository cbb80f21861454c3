//! The `#[builtin]` and `#[methods]` attributes, which turn typed Rust functions into PHP functions and methods.
//!
//! `jitlab_vm::builtin` documents them. This crate is internal to jitlab.

#![forbid(unsafe_code)]

mod options;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Error, FnArg, Ident, ImplItem, ItemFn, ItemImpl, LitStr, Pat, PatType, ReturnType, Type};

use crate::options::Options;

#[proc_macro_attribute]
pub fn builtin(options: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let options = syn::parse_macro_input!(options as Options);
    let function = syn::parse_macro_input!(item as ItemFn);
    expand_function(&options, function).unwrap_or_else(Error::into_compile_error).into()
}

#[proc_macro_attribute]
pub fn methods(table: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let table = syn::parse_macro_input!(table as Ident);
    let block = syn::parse_macro_input!(item as ItemImpl);
    expand_methods(&table, block).unwrap_or_else(Error::into_compile_error).into()
}

fn expand_function(options: &Options, mut function: ItemFn) -> syn::Result<TokenStream> {
    if let Some(receiver) = function.sig.receiver() {
        return Err(Error::new_spanned(receiver, "write `this: &Object` instead, or use `#[methods]`"));
    }
    let wrapper = Wrapper::of(&mut function.sig, &mut function.attrs, str::to_owned)?;
    let (ident, visibility) = (&function.sig.ident, &function.vis);
    let php_name = options.name.clone().unwrap_or_else(|| ident.unraw().to_string());
    let entry = format_ident!("call");
    let declaration = wrapper.declaration(&php_name, &entry, options);
    let entries = wrapper.entries(&entry, &quote!(#ident));
    Ok(quote! {
        #[allow(clippy::too_many_arguments)]
        #function

        #[allow(non_camel_case_types)]
        #[doc(hidden)]
        #visibility struct #ident {}

        impl #ident {
            pub const BUILTIN: ::jitlab_vm::builtin::Builtin = #declaration;

            #entries
        }
    })
}

fn expand_methods(table: &Ident, mut block: ItemImpl) -> syn::Result<TokenStream> {
    let (mut declarations, mut entries) = (Vec::new(), Vec::new());
    for item in &mut block.items {
        let ImplItem::Fn(method) = item else { continue };
        let wrapper = Wrapper::of(&mut method.sig, &mut method.attrs, camel_case)?;
        let ident = &method.sig.ident;
        let name = match take_attribute(&mut method.attrs, "php")? {
            Some(name) => syn::parse2::<LitStr>(name)?.value(),
            None => camel_case(&ident.unraw().to_string()),
        };
        let name = if wrapper.has_object { name } else { format!("static {name}") };
        let entry = format_ident!("{}_from_php", ident.unraw().to_string().trim_matches('_'));
        declarations.push(wrapper.declaration(&name, &entry, &Options::default()));
        entries.push(wrapper.entries(&entry, &quote!(Self::#ident)));
    }
    let owner = &block.self_ty;
    Ok(quote! {
        #block

        impl #owner {
            pub const #table: &'static [::jitlab_vm::builtin::Builtin] = &[#(#declarations),*];

            #(#entries)*
        }
    })
}

fn camel_case(snake_case: &str) -> String {
    let mut words = snake_case.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.filter(|word| !word.is_empty()).fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}

/// The pieces of the generated wrapper.
#[derive(Default)]
struct Wrapper {
    params: Vec<TokenStream>,
    extractions: Vec<TokenStream>,
    arguments: Vec<TokenStream>,
    result_type: TokenStream,
    declared_result: TokenStream,
    has_firm_result: bool,
    deprecation: Option<TokenStream>,
    has_object: bool,
    uses_vm: bool,
    /// The function returns `OrBadArgument<T>`, and `result_type` is that `T`.
    rejects_arguments: bool,
}

impl Wrapper {
    /// Takes our own attributes off the function. `spell` gives a parameter's name in PHP.
    fn of(
        signature: &mut syn::Signature,
        attributes: &mut Vec<Attribute>,
        spell: fn(&str) -> String,
    ) -> syn::Result<Self> {
        let (result_type, rejects_arguments) = match &signature.output {
            ReturnType::Default => (quote!(()), false),
            ReturnType::Type(_, ty) if let Some(inner) = inside_or_bad_argument(ty) => (inner, true),
            ReturnType::Type(_, ty) => (quote!(#ty), false),
        };
        let declared_result = optional(take_attribute(attributes, "returns")?);
        let mut wrapper = Self { result_type, declared_result, rejects_arguments, ..Self::default() };
        wrapper.has_firm_result = take_flag(attributes, "firm");
        if let Some(arguments) = take_attribute(attributes, "deprecation")? {
            let deprecation = quote!({
                let (since, advice) = (#arguments);
                ::jitlab_vm::builtin::Deprecation { since, advice }
            });
            wrapper.uses_vm = true;
            wrapper.extractions.push(quote!(::jitlab_vm::builtin::Deprecation::raise(#deprecation, vm)?;));
            wrapper.deprecation = Some(deprecation);
        }
        for input in &mut signature.inputs {
            match input {
                FnArg::Typed(param) => wrapper.add(param, spell)?,
                FnArg::Receiver(_) => wrapper.add_receiver(),
            }
        }
        Ok(wrapper)
    }

    fn declaration(&self, php_name: &str, entry: &Ident, options: &Options) -> TokenStream {
        let Self { params, result_type, declared_result, has_firm_result, .. } = self;
        let deprecation = optional(self.deprecation.clone());
        let effects = [("PURE", options.is_pure), ("THROWS", self.rejects_arguments), ("RUNS_PHP", self.needs_frame())];
        let effects = effects.iter().filter(|(_, applies)| *applies).map(|(name, _)| format_ident!("{name}"));
        let intrinsic = optional(options.intrinsic.as_ref().map(|it| quote!(::jitlab_vm::builtin::Intrinsic::#it)));
        let try_call = optional(self.declining_entry(entry).map(|name| quote!(Self::#name)));
        quote! {
            ::jitlab_vm::builtin::Builtin {
                name: #php_name,
                params: &[#(#params),*],
                returns: <#result_type as ::jitlab_vm::builtin::Returned>::TYPES,
                declared_result: #declared_result,
                has_firm_result: #has_firm_result,
                deprecation: #deprecation,
                declared_effects: ::jitlab_vm::builtin::Effects::empty()
                    #(.union(::jitlab_vm::builtin::Effects::#effects))*,
                intrinsic: #intrinsic,
                call: Self::#entry,
                try_call: #try_call,
            }
        }
    }

    fn needs_frame(&self) -> bool {
        self.uses_vm || self.has_object
    }

    /// The name of the entry that declines instead of throwing, if the built-in has one.
    fn declining_entry(&self, entry: &Ident) -> Option<Ident> {
        (self.rejects_arguments && !self.needs_frame()).then(|| format_ident!("try_{entry}"))
    }

    /// What the VM calls. They are not closures, so that profiles show the built-in's name.
    fn entries(&self, name: &Ident, callee: &TokenStream) -> TokenStream {
        let Self { extractions, arguments, .. } = self;
        let call = quote! {
            let mut arguments = arguments.iter_mut();
            #(#extractions)*
            let _ = (&mut arguments, &vm);
            let result = #callee(#(#arguments),*);
        };
        let throw = self.rejects_arguments.then(|| quote!(let result = result.map_err(|bad| bad.throw(vm));));
        let declining = self.declining_entry(name).map(|name| {
            quote! {
                fn #name(vm: &mut ::jitlab_vm::Vm, arguments: &mut [::jitlab_vm::Value]) -> Option<::jitlab_vm::Value> {
                    let mut attempt = || -> ::jitlab_vm::Result<_> {
                        #call
                        result.ok().map(::jitlab_vm::builtin::Returned::into_result).transpose()
                    };
                    attempt().expect("the arguments need no coercion")
                }
            }
        });
        quote! {
            fn #name(
                vm: &mut ::jitlab_vm::Vm,
                arguments: &mut [::jitlab_vm::Value],
            ) -> ::jitlab_vm::Result<::jitlab_vm::Value> {
                #call
                #throw
                ::jitlab_vm::builtin::Returned::into_result(result)
            }

            #declining
        }
    }

    fn add_receiver(&mut self) {
        self.has_object = true;
        self.extractions.push(quote! {
            let receiver = <Self as ::jitlab_vm::builtin::Receiver>::of_object(vm, vm.this_of_builtin())?;
        });
        self.arguments.push(quote!(&receiver));
    }

    fn add(&mut self, param: &mut PatType, spell: fn(&str) -> String) -> syn::Result<()> {
        let Pat::Ident(pattern) = &*param.pat else {
            return Err(Error::new_spanned(&param.pat, "a built-in's parameter needs a name"));
        };
        let name = match take_attribute(&mut param.attrs, "named")? {
            Some(name) => syn::parse2::<LitStr>(name)?.value(),
            None => spell(pattern.ident.unraw().to_string().trim_start_matches('_')),
        };
        let (index, ty) = (self.params.len(), &param.ty);
        let local = format_ident!("argument_{index}");
        let default = take_attribute(&mut param.attrs, "default")?;
        let declared = optional(take_attribute(&mut param.attrs, "php")?);
        let refinements = refinements(&mut param.attrs)?;

        if name == "vm" {
            self.uses_vm = true;
            self.arguments.push(quote!(vm));
            return Ok(());
        }
        if name == "this" {
            self.has_object = true;
            self.extractions.push(quote!(let this = vm.this_of_builtin();));
            self.arguments.push(quote!(this));
            return Ok(());
        }
        if matches!(&**ty, Type::Reference(reference) if matches!(*reference.elem, Type::Slice(_))) {
            self.uses_vm = true;
            self.params.push(quote!(::jitlab_vm::builtin::BuiltinParam::variadic(#name, #declared) #refinements));
            self.extractions.push(quote! {
                let #local = ::jitlab_vm::builtin::variadic(vm, std::mem::take(&mut arguments).into_slice(), #index)?;
            });
        } else {
            let make_default = optional(default.as_ref().map(|value| quote!(|| ::jitlab_vm::Value::from(#value))));
            let (spare, default) = (format_ident!("spare_{index}"), default.unwrap_or(quote!(None::<bool>)));
            self.params.push(
                quote!(::jitlab_vm::builtin::BuiltinParam::of::<#ty>(#name, #declared, #make_default) #refinements),
            );
            self.extractions.push(quote! {
                let mut #spare;
                let #local: #ty = match arguments.next() {
                    Some(slot) if !slot.is_undef() => ::jitlab_vm::builtin::extract(
                        vm,
                        slot,
                        #index,
                        const { ::jitlab_vm::builtin::declared_tags(#declared) },
                    )?,
                    skipped => {
                        #spare = ::jitlab_vm::Value::from(#default);
                        ::jitlab_vm::builtin::extract_default(vm, &mut #spare, #index, skipped.is_some())?
                    }
                };
            });
        }
        self.arguments.push(quote!(#local));
        Ok(())
    }
}

/// Calls of the methods of `BuiltinParam` that have the names of a parameter's attributes.
fn refinements(attributes: &mut Vec<Attribute>) -> syn::Result<TokenStream> {
    let required = take_flag(attributes, "required").then(|| quote!(.required()));
    let sensitive = take_flag(attributes, "sensitive").then(|| quote!(.sensitive()));
    let shown = take_attribute(attributes, "shown")?.map(|text| quote!(.shown(#text)));
    let spelled = take_attribute(attributes, "spelled")?.map(|text| quote!(.spelled(#text)));
    Ok(quote!(#required #sensitive #shown #spelled))
}

/// The `T` of `OrBadArgument<T>`. Under another name that type is not `Returned`, so it cannot be missed.
fn inside_or_bad_argument(ty: &Type) -> Option<TokenStream> {
    let Type::Path(path) = ty else { return None };
    let last = path.path.segments.last().filter(|segment| segment.ident == "OrBadArgument")?;
    let syn::PathArguments::AngleBracketed(generics) = &last.arguments else { return None };
    generics.args.first().map(|inner| quote!(#inner))
}

fn optional(value: Option<TokenStream>) -> TokenStream {
    value.map_or(quote!(None), |value| quote!(Some(#value)))
}

fn take_flag(attributes: &mut Vec<Attribute>, name: &str) -> bool {
    let position = attributes.iter().position(|attribute| attribute.path().is_ident(name));
    position.map(|position| attributes.remove(position)).is_some()
}

fn take_attribute(attributes: &mut Vec<Attribute>, name: &str) -> syn::Result<Option<TokenStream>> {
    let position = attributes.iter().position(|attribute| attribute.path().is_ident(name));
    position.map(|position| attributes.remove(position).parse_args()).transpose()
}
