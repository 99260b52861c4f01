//! What a `#[device]` struct derives, written out so that it can be described.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{DeriveInput, Fields, ItemImpl, Path, Result, Token, parse_quote};

use crate::{methods, private};

/// Whether a `#[derive]` that follows `#[device]` names this trait.
pub fn derives(input: &DeriveInput, name: &str) -> bool {
    let lists = input.attrs.iter().filter(|attribute| attribute.path().is_ident("derive"));
    let paths =
        lists.flat_map(|it| it.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated));
    paths.flatten().any(|path| path.segments.last().is_some_and(|last| last.ident == name))
}

/// Gives a device `==`, `default` and `clone`, so far as they are derived and it has them for the fields.
pub fn describe(input: &DeriveInput, fields: &Fields) -> Result<TokenStream> {
    let (w, name) = (private(proc_macro2::Span::call_site()), &input.ident);
    let members: Vec<_> = fields.members().collect();
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let is_copy = derives(input, "Copy");
    // A packed struct's fields cannot be borrowed.
    let [own, others] = [quote!(self), quote!(other)].map(|whole| {
        let field =
            |member| if is_copy { quote!(({ #whole.#member })) } else { quote!(#whole.#member) };
        members.iter().map(field).collect::<Vec<_>>()
    });
    let functions = [
        (
            quote!(PartialEq),
            quote!(fn eq(&self, other: &Self) -> bool { true #(&& #own == #others)* }),
        ),
        (
            quote!(Default),
            quote!(fn default() -> Self { Self { #(#members: <#types>::default()),* } }),
        ),
        (
            quote!(Clone),
            quote!(
                fn clone(&self) -> Self {
                    *self
                }
            ),
        ),
    ];
    let mut described = TokenStream::new();
    for (derived, function) in functions {
        let text = derived.to_string();
        if !derives(input, &text) || text == "Clone" && !is_copy {
            continue;
        }
        let mut generics = input.generics.clone();
        let parameters: Vec<_> = generics.type_params().map(|it| it.ident.clone()).collect();
        // With `for`, a bound that does not hold is no error until the function is used.
        let needs = types.iter().map(|ty| parse_quote!(for<'__never> #ty: #derived + #w::Value));
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.extend::<Vec<syn::WherePredicate>>(needs.collect());
        let copy = is_copy.then(|| quote!(+ Copy));
        predicates.extend(
            parameters
                .iter()
                .map(|it| -> syn::WherePredicate { parse_quote!(#it: #derived #copy) }),
        );
        let (impl_generics, arguments, where_clause) = generics.split_for_impl();
        let mut block: ItemImpl = parse_quote!(impl #impl_generics #derived for #name #arguments #where_clause { #function });
        described.extend(methods::descriptions(&mut block, false)?);
    }
    Ok(described)
}
