//! `#[device]`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Ident, Item, ItemFn, Result, ReturnType, Signature, Type};

use crate::describe::{self, Called, Marker, allowances};
use crate::{bounds, data, methods, private, refusal};

pub fn expand(options: TokenStream, tokens: TokenStream) -> Result<TokenStream> {
    // The library's own functions, whose bodies are only for the CPU.
    let is_intrinsic = syn::parse2::<Ident>(options.clone()).is_ok_and(|it| it == "__intrinsic");
    if !is_intrinsic && !options.is_empty() {
        return Err(refusal(options, "`#[device]` takes no options", "remove them"));
    }
    match syn::parse2(tokens.clone())? {
        Item::Fn(function) => free_function(function, is_intrinsic),
        Item::Impl(block) => methods::implementation(block, is_intrinsic),
        Item::Trait(definition) => methods::definition(definition),
        Item::Struct(_) | Item::Enum(_) | Item::Union(_) => {
            let value = data::expand(&syn::parse2(tokens.clone())?)?;
            Ok(quote!(#tokens #value))
        }
        _ => Err(syn::Error::new(
            Span::call_site(),
            "`#[device]` is for a function, an `impl` block, a trait, a struct or an enum\n\
             help: a `const` or a `static` needs no attribute; in a module, mark each item",
        )),
    }
}

fn free_function(mut function: ItemFn, is_intrinsic: bool) -> Result<TokenStream> {
    let signature = &function.sig;
    if let Some(receiver) = signature.receiver() {
        let cure = "put `#[device]` on the whole `impl` block";
        return Err(refusal(receiver, "a method cannot be marked by itself", cure));
    }
    describe::check_signature(signature)?;
    let generics = bounds::for_device(&signature.generics, &describe::passed_types(signature));
    let names = bounds::names(&generics);
    let (description, errors) = match is_intrinsic {
        true => (describe::intrinsic(signature), TokenStream::new()),
        false => describe::description(signature, &mut function.block, &names, true),
    };
    function.attrs.push(describe::lints(&errors));
    let marker = Marker { name: &signature.ident, generics: &generics, signature };
    let (w, allowances) = (private(Span::call_site()), allowances());
    let (name, ty, visibility) = (marker.name, marker.ty(), &function.vis);
    let callee = marker.callee(&description, Called::ByName);
    let body = bounds::marker_body(&generics);
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let as_function = by_value(signature).map(|pointer| {
        quote! {
            #allowances
            #[diagnostic::do_not_recommend]
            unsafe impl #impl_generics #w::DeviceFunction<#pointer> for #ty #where_clause {}
        }
    });

    let apply = apply(&marker, &signature.generics);
    Ok(quote! {
        #errors
        // `Function::of` uses only its type.
        #[allow(dead_code)]
        #function

        #[doc(hidden)]
        #allowances
        #visibility struct #name #body

        #allowances
        #[diagnostic::do_not_recommend]
        unsafe impl #impl_generics #w::RunsOnDevice for #ty #where_clause {
            type Marker = Self;
        }

        #callee
        #apply
        #as_function
    })
}

/// Lets a call's turbofish choose the generics of a marker that so far has them open.
fn apply(marker: &Marker<'_>, generics: &syn::Generics) -> Option<TokenStream> {
    let (w, allowances, name) = (private(Span::call_site()), allowances(), marker.name);
    let open: Vec<_> = bounds::names(generics).iter().map(|it| format_ident!("__{it}")).collect();
    let (chosen, renamed) =
        (methods::unbounded(generics, &[]), methods::unbounded(generics, &open));
    let ty = marker.ty();
    (!open.is_empty()).then(|| {
        quote! {
            #allowances
            #[doc(hidden)]
            impl<#(#renamed),*> #name<#(#open),*> {
                pub fn __apply<#(#chosen),*>(self) -> #ty where Self: #w::Same<#ty> {
                    unsafe { #w::marker() }
                }
            }
        }
    })
}

/// The signature by which an algorithm would call it, which passes every element by value.
fn by_value(signature: &Signature) -> Option<TokenStream> {
    let element = |(_, ty): (_, Type)| match ty {
        Type::Reference(reference) => {
            let is_plain = reference.mutability.is_none() && reference.lifetime.is_none();
            (is_plain && !matches!(*reference.elem, Type::Slice(_))).then_some(*reference.elem)
        }
        ty => Some(ty),
    };
    let types: Vec<_> =
        describe::parameters(signature).into_iter().map(element).collect::<Option<_>>()?;
    let ReturnType::Type(_, result) = &signature.output else { return None };
    let borrows = quote!(#(#types)* #result).to_string().contains(['&', '\'']);
    (signature.unsafety.is_none() && !borrows).then(|| quote!(fn(#(#types),*) -> #result))
}
