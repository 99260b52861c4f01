//! `#[device]` on `impl` blocks and traits.
//!
//! A type has a method on a device if it implements `Method<ID>`, where `ID` is a hash of the name.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{GenericParam, Generics, Ident, ImplItem, ImplItemFn, ItemImpl, ItemTrait, Result};
use syn::{TraitItem, Type, parse_quote};

use crate::describe::{self, Called, Marker, allowances};
use crate::{bounds, is_number, private, refusal};

/// The type and const parameters without their bounds, under `names` if there are any.
pub fn unbounded(generics: &Generics, names: &[Ident]) -> Vec<TokenStream> {
    let parameters = generics.params.iter().filter(|it| !matches!(it, GenericParam::Lifetime(_)));
    let own = bounds::names(generics);
    let declare = |(parameter, name): (&GenericParam, &Ident)| match parameter {
        GenericParam::Const(syn::ConstParam { ty, .. }) => quote!(const #name: #ty),
        _ => quote!(#name),
    };
    parameters.zip(if names.is_empty() { &own } else { names }).map(declare).collect()
}

pub fn definition(mut definition: ItemTrait) -> Result<TokenStream> {
    for item in &definition.items {
        let TraitItem::Fn(function) = item else { continue };
        if let Some(body) = &function.default {
            return Err(refusal(
                body,
                "a method of a `#[device]` trait cannot have a default body",
                "move it into each `impl`, or make it a generic `#[device]` function",
            ));
        }
        check_plain(&function.sig)?;
        let name = &function.sig.ident;
        let bound = bounds::method(&name.unraw().to_string(), name.span());
        definition.supertraits.push(parse_quote!(#bound));
    }
    Ok(definition.into_token_stream())
}

fn check_plain(signature: &syn::Signature) -> Result<()> {
    match bounds::names(&signature.generics).first() {
        None => Ok(()),
        Some(name) => Err(refusal(
            name,
            "on a device, a trait's method cannot have generics of its own",
            "put them on the trait, or use an inherent method or a free function",
        )),
    }
}

/// Spells out `Self::Output` and its like, and with `replaces_self` also `Self`, for use outside the block.
struct Outside<'a> {
    block: &'a ItemImpl,
    replaces_self: bool,
}

impl VisitMut for Outside<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if let Type::Path(syn::TypePath { qself: None, path }) = ty
            && path.segments.first().is_some_and(|first| first.ident == "Self")
        {
            let named = |item: &ImplItem| match (item, path.segments.get(1)) {
                (ImplItem::Type(it), Some(last)) if it.ident == last.ident => Some(it.ty.clone()),
                _ => None,
            };
            match self.block.items.iter().find_map(named) {
                Some(named) => {
                    *ty = named;
                    return self.visit_type_mut(ty);
                }
                None if self.replaces_self && path.segments.len() == 1 => {
                    return *ty = (*self.block.self_ty).clone();
                }
                None => {}
            }
        }
        visit_mut::visit_type_mut(self, ty);
    }

    fn visit_expr_path_mut(&mut self, expr: &mut syn::ExprPath) {
        if self.replaces_self
            && expr.path.segments.len() == 2
            && expr.path.segments[0].ident == "Self"
        {
            let (own, name) = (&self.block.self_ty, &expr.path.segments[1]);
            *expr = parse_quote!(<#own>::#name);
        }
    }
}

fn check_trait(block: &ItemImpl, last: &syn::PathSegment) -> Result<()> {
    let (name, own) = (last.ident.to_string(), block.self_ty.to_token_stream().to_string());
    let cure = match &*name {
        "Index" | "IndexMut" | "Deref" | "DerefMut" => "write a method that returns a reference",
        "PartialOrd" | "Ord" => "write a method such as `is_before`; tuples can be compared too",
        "Iterator" | "IntoIterator" => "loop over a range, or use `while let`",
        "Drop" => "write a method, and call it",
        _ => {
            if !is_number(&own) || bounds::operand(last, TokenStream::new()).is_some() {
                return Ok(());
            }
            return Err(refusal(
                &block.self_ty,
                "a device cannot add methods to a built-in type",
                "write a function that is generic over `Scalar`, `Float` or `Integer`",
            ));
        }
    };
    Err(refusal(last, &format!("a device cannot use `{name}`"), cure))
}

pub fn implementation(mut block: ItemImpl, is_intrinsic: bool) -> Result<TokenStream> {
    let described = descriptions(&mut block, is_intrinsic)?;
    Ok(quote!(#block #described))
}

/// Describes each function, and leaves the block as rustc should see it.
pub fn descriptions(block: &mut ItemImpl, is_intrinsic: bool) -> Result<TokenStream> {
    let original = block.clone();
    if let Some(last) = original.trait_.as_ref().and_then(|(_, path, _)| path.segments.last()) {
        check_trait(&original, last)?;
    }
    let mut described = TokenStream::new();
    for item in &mut block.items {
        if let ImplItem::Fn(function) = item {
            described.extend(method(&original, function, is_intrinsic)?);
        }
    }
    Ok(described)
}

fn method(block: &ItemImpl, function: &mut ImplItemFn, is_intrinsic: bool) -> Result<TokenStream> {
    describe::check_signature(&function.sig)?;
    if block.trait_.is_some() {
        check_plain(&function.sig)?;
    }
    let (w, allowances, own) = (private(Span::call_site()), allowances(), &block.self_ty);
    let mut signature = function.sig.clone();
    Outside { block, replaces_self: false }.visit_signature_mut(&mut signature);
    let mut plain = signature.clone();
    Outside { block, replaces_self: true }.visit_signature_mut(&mut plain);
    let mut outer = block.generics.clone();
    Outside { block, replaces_self: true }.visit_generics_mut(&mut outer);

    let passed = describe::passed_types(&plain);
    let generics = bounds::for_device(&bounds::joined(&outer, &plain.generics), &passed);
    let mut in_scope = bounds::names(&generics);
    in_scope.extend((!in_scope.is_empty()).then(|| format_ident!("Self")));
    let (description, errors) = match is_intrinsic {
        true => (describe::intrinsic(&signature), TokenStream::new()),
        false => {
            Outside { block, replaces_self: false }.visit_block_mut(&mut function.block);
            describe::description(&signature, &mut function.block, &in_scope, false)
        }
    };
    function.attrs.push(describe::lints(&errors));

    let name = format_ident!("__Marker");
    let marker = Marker { name: &name, generics: &generics, signature: &plain };
    let (ty, body) = (marker.ty(), bounds::marker_body(&generics));
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let has_own_generics = !bounds::names(&plain.generics).is_empty();
    let called = Called::AsMethod { infers: has_own_generics && signature.receiver().is_some() };
    let callee = marker.callee(&quote!(<#own as __Described<#ty>>::describe()), called);
    let dispatch = match has_own_generics {
        true => generic_dispatch(block, &outer, &marker),
        false => dispatch(block, &marker),
    };
    // A trait's method can be hidden by an inherent one, which a device would then pass over.
    let is_visible = block.trait_.as_ref().zip(dispatch.1).map(|((_, path, _), name)| {
        quote!(let _ = || #w::same_function(Self::#name, <Self as #path>::#name);)
    });
    let conditions = function.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    let dispatch = dispatch.0;
    Ok(quote! {
        #errors
        #(#conditions)*
        #allowances
        const _: () = {
            pub struct #name #body

            // Here `Self` means what it does in the block.
            trait __Described<M> {
                fn describe() -> #w::Description;
            }

            impl #impl_generics __Described<#ty> for #own #where_clause {
                fn describe() -> #w::Description {
                    #is_visible
                    #description
                }
            }

            #callee
            #dispatch
        };
    })
}

/// Leads from the type to the marker. Also gives the name, if that is how it is called.
fn dispatch<'a>(block: &ItemImpl, marker: &Marker<'a>) -> (TokenStream, Option<&'a Ident>) {
    let (w, own, ty) = (private(Span::call_site()), &block.self_ty, marker.ty());
    let (impl_generics, _, where_clause) = marker.generics.split_for_impl();
    let name = &marker.signature.ident;
    let bound = bounds::method(&name.unraw().to_string(), name.span());
    let by_name = quote!(#[diagnostic::do_not_recommend] unsafe impl #impl_generics #bound for #own #where_clause { type Marker = #ty; });
    let last = block.trait_.as_ref().and_then(|(_, path, _)| path.segments.last());
    let operator = last.and_then(|last| Some((&last.ident, bounds::operand(last, quote!(Self))?)));
    match operator {
        None => (by_name, Some(name)),
        Some(_) if name == "ne" => (
            refusal(name, "on a device, `!=` is the opposite of `eq`", "remove this method")
                .into_compile_error(),
            None,
        ),
        Some((operator, rhs)) => {
            let implementation = quote! {
                #[diagnostic::do_not_recommend]
                unsafe impl #impl_generics #w::Operator<#w::op::#operator, #rhs> for #own #where_clause {
                    const DESCRIBE: ::core::option::Option<#w::Describe> =
                        <#ty as #w::Callee>::DESCRIBE;
                }
            };
            (implementation, None)
        }
    }
}

/// The type alone does not settle such a method's generics, so it leads to a marker that lacks them.
fn generic_dispatch<'a>(
    block: &ItemImpl,
    outer: &Generics,
    marker: &Marker<'a>,
) -> (TokenStream, Option<&'a Ident>) {
    let (w, own, ty) = (private(Span::call_site()), &block.self_ty, marker.ty());
    let (impl_generics, _, where_clause) = outer.split_for_impl();
    let (body, arguments) = (bounds::marker_body(outer), bounds::names(outer));
    let (name, chosen) = (&marker.signature.ident, unbounded(&marker.signature.generics, &[]));
    let bound = bounds::method(&name.unraw().to_string(), name.span());
    let implementation = quote! {
        pub struct __Open #body

        impl #impl_generics __Open<#(#arguments),*> #where_clause {
            pub fn __apply<#(#chosen),*>(self) -> #ty {
                unsafe { #w::marker() }
            }
        }

        unsafe impl #impl_generics #w::Callee for __Open<#(#arguments),*> #where_clause {}

        #[diagnostic::do_not_recommend] unsafe impl #impl_generics #bound for #own #where_clause {
            type Marker = __Open<#(#arguments),*>;
        }
    };
    (implementation, None)
}
