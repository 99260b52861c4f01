//! `#[derive(DeviceType)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Field, Fields, LitStr, Meta, Result, Token, parse_quote};

pub fn expand(mut input: DeriveInput) -> Result<TokenStream> {
    let name = &input.ident;
    let Data::Struct(data) = &input.data else {
        return Err(Error::new_spanned(
            name,
            "only a struct can be a `DeviceType`, as a kernel may write any bits into it; \
             store an enum as its integer",
        ));
    };
    let is_device =
        |it: &&syn::Attribute| it.path().segments.last().is_some_and(|it| it.ident == "device");
    if let Some(mark) = input.attrs.iter().find(is_device) {
        let cure = "put it above, where it also brings what else is derived, or leave it out";
        return Err(crate::refusal(
            mark,
            "`#[device]` cannot follow `#[derive(DeviceType)]`",
            cure,
        ));
    }
    let layout = if has_repr(&input, "transparent")? {
        let [field] = data.fields.iter().collect::<Vec<_>>()[..] else {
            return Err(Error::new_spanned(name, "a transparent `DeviceType` has one field"));
        };
        layout_of(field)
    } else if has_repr(&input, "C")? {
        let fields = match &data.fields {
            Fields::Named(fields) if !fields.named.is_empty() => &fields.named,
            _ => {
                return Err(Error::new_spanned(
                    name,
                    "a `DeviceType` needs named fields, to compare with those of the C++ struct",
                ));
            }
        };
        let fields = fields.iter().map(describe).collect::<Result<Vec<_>>>()?;
        let text = name.unraw().to_string();
        quote! {
            &::warpglass::__private::Layout::structure::<Self>(#text, const { &[#(#fields),*] })
        }
    } else {
        return Err(Error::new_spanned(
            name,
            "Rust may reorder this struct's fields; add `#[repr(C)]` to lay it out as C++ does",
        ));
    };

    let value = crate::data::structure(&input, &data.fields, true)?;

    for parameter in input.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::warpglass::DeviceType));
    }
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    // The impl is sound because the layout names every field's `LAYOUT`, so each field accepts any
    // bits, and because the compiler supplies the size and the offsets.
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #impl_generics ::warpglass::DeviceType for #name #type_generics #where_clause {
            const LAYOUT: &'static ::warpglass::__private::Layout = #layout;
        }

        #value
    })
}

fn has_repr(input: &DeriveInput, wanted: &str) -> Result<bool> {
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        let hints = attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?;
        if hints.iter().any(|hint| hint.path().is_ident(wanted)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn layout_of(field: &Field) -> TokenStream {
    let ty = &field.ty;
    quote_spanned!(ty.span()=> <#ty as ::warpglass::DeviceType>::LAYOUT)
}

fn describe(field: &Field) -> Result<TokenStream> {
    let ident = field.ident.as_ref().expect("the fields are named");
    let mut name = LitStr::new(&ident.unraw().to_string(), ident.span());
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("warpglass")) {
        attribute.parse_nested_meta(|meta| {
            if !meta.path.is_ident("name") {
                return Err(meta.error("expected `name = \"cppName\"`"));
            }
            name = meta.value()?.parse()?;
            Ok(())
        })?;
    }
    let text = name.value();
    let is_word = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !is_word || text.bytes().next().is_none_or(|byte| byte.is_ascii_digit()) {
        return Err(Error::new(
            name.span(),
            "this must name a C++ field in ASCII letters, digits and `_`; \
             give one with `#[warpglass(name = \"cppName\")]`",
        ));
    }
    let layout = layout_of(field);
    Ok(quote! {
        ::warpglass::__private::Field::new(#name, ::core::mem::offset_of!(Self, #ident), #layout)
    })
}
