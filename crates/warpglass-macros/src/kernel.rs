//! `#[kernel]`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, FnArg, Ident, ItemFn, Pat, PatType, Result, ReturnType, Type};

use crate::describe::{self, Marker, allowances};
use crate::{bounds, private, refusal};

#[derive(Default)]
struct Options {
    max_threads: Option<Expr>,
    min_blocks: Option<Expr>,
}

fn options(tokens: TokenStream) -> Result<Options> {
    let mut options = Options::default();
    let parser = syn::meta::parser(|meta| {
        let option = match meta.path.get_ident().map(Ident::to_string).as_deref() {
            Some("max_threads") => &mut options.max_threads,
            Some("min_blocks") => &mut options.min_blocks,
            _ => return Err(meta.error("a kernel's options are `max_threads` and `min_blocks`")),
        };
        *option = Some(meta.value()?.parse()?);
        Ok(())
    });
    parser.parse2(tokens)?;
    match (&options.max_threads, &options.min_blocks) {
        (None, Some(blocks)) => {
            Err(refusal(blocks, "`min_blocks` needs a block's size", "add `max_threads = ..`"))
        }
        _ => Ok(options),
    }
}

/// One parameter, as `launch` has it.
struct Parameter {
    declaration: TokenStream,
    /// The variant of `Passing`.
    passing: Ident,
    /// Statements that leave in `arguments` what is passed.
    preparation: TokenStream,
    arguments: Vec<TokenStream>,
}

fn take_attribute(attributes: &mut Vec<Attribute>, name: &str) -> bool {
    let before = attributes.len();
    attributes.retain(|attribute| !attribute.path().is_ident(name));
    attributes.len() < before
}

fn parameter(index: usize, typed: &mut PatType) -> Result<Parameter> {
    let name = match &*typed.pat {
        Pat::Ident(binding) => binding.ident.clone(),
        _ => format_ident!("argument_{}", index + 1),
    };
    let is_shared = take_attribute(&mut typed.attrs, "shared");
    let is_constant = take_attribute(&mut typed.attrs, "constant");
    let mut ty = &*typed.ty;
    while let Type::Group(syn::TypeGroup { elem, .. }) = ty {
        ty = elem;
    }
    let (w, span, text) = (private(ty.span()), ty.span(), name.to_string());
    let (target, is_mut) = match ty {
        Type::Reference(reference) => (Some(&*reference.elem), reference.mutability.is_some()),
        _ => (None, false),
    };
    let (element, is_slice) = match target {
        Some(Type::Slice(slice)) => (&*slice.elem, true),
        target => (target.unwrap_or(ty), false),
    };
    if is_shared && !(is_slice && is_mut) {
        let cure = "write `&mut [T]`; for a constant size, declare it in the body with `shared!`";
        return Err(refusal(ty, "dynamic shared memory is a mutable slice", cure));
    }
    if is_constant && (target.is_none() || is_slice || is_mut) {
        let cure = "write `&[T; N]` or `&T`";
        return Err(refusal(ty, "constant memory has a fixed size, and can only be read", cure));
    }
    let second = Ident::new(&format!("second_{index}"), Span::mixed_site());
    let stored = quote_spanned!(span=> #w::stored::<#element>(););
    let by_value =
        |value| quote_spanned!(span=> let #name = <#element as #w::ByValue>::__argument(#value););
    let (declared, passing, preparation, count) = if is_shared {
        let preparation = quote! {
            #stored
            let #second = #w::SharedLayout::add::<#element>(&mut __shared, #name);
        };
        (quote!(usize), "Shared", preparation, 2)
    } else if is_constant {
        (quote!(&#element), "Constant", by_value(quote!(#name)), 1)
    } else if target.is_none() {
        (quote!(#ty), "Value", by_value(quote!(&#name)), 1)
    } else {
        let bound = format_ident!("{}", if is_mut { "Output" } else { "Input" }, span = span);
        let declared =
            quote_spanned!(span=> impl ::warpglass::kernel::#bound<'__buffers, #element>);
        let view = format_ident!("{}", if is_mut { "output" } else { "input" }, span = span);
        let view = quote!(#stored let (#name, #second) = #w::#view::<#element>(#name););
        match is_slice {
            true => (declared, "Slice", view, 2),
            false => (declared, "Element", quote!(#view #w::one_element(#text, #second)?;), 1),
        }
    };
    let first =
        if matches!(passing, "Value" | "Constant") { quote!(#name) } else { quote!(&#name) };
    Ok(Parameter {
        declaration: quote!(#name: #declared),
        passing: Ident::new(passing, Span::call_site()),
        preparation,
        arguments: [first, quote!(&#second)][..count].to_vec(),
    })
}

pub fn expand(option_tokens: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let mut function: ItemFn = syn::parse2(item).map_err(|error| {
        let cure = "help: mark what a kernel calls or uses with `#[device]`";
        syn::Error::new(error.span(), format!("`#[kernel]` is for a function: {error}\n{cure}"))
    })?;
    let Options { max_threads, min_blocks } = options(option_tokens)?;
    describe::check_signature(&function.sig)?;
    if let ReturnType::Type(_, ty) = &function.sig.output {
        let cure = "write the result to a `&mut [T]` parameter";
        return Err(refusal(ty, "a kernel cannot return a value, as many threads run it", cure));
    }
    let each = |(index, input): (usize, &mut FnArg)| match input {
        FnArg::Typed(typed) => parameter(index, typed),
        FnArg::Receiver(receiver) => {
            Err(refusal(receiver, "a kernel cannot be a method", "make it a free function"))
        }
    };
    let parameters: Vec<_> =
        function.sig.inputs.iter_mut().enumerate().map(each).collect::<Result<_>>()?;

    let signature = &function.sig;
    let generics = bounds::for_device(&signature.generics, &describe::passed_types(signature));
    let (description, errors) =
        describe::description(signature, &mut function.block, &bounds::names(&generics), false);
    let (docs, attributes): (Vec<_>, Vec<_>) =
        function.attrs.iter().partition(|attribute| attribute.path().is_ident("doc"));
    let lints = describe::lints(&errors);

    let (w, allowances) = (private(Span::call_site()), allowances());
    let (name, visibility, block) = (&signature.ident, &function.vis, &function.block);
    let ty = Marker { name, generics: &generics, signature }.ty();
    let body = bounds::marker_body(&generics);
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let [max_threads, min_blocks] = [max_threads, min_blocks]
        .map(|bound| bound.map_or(quote!(0), |bound| quote!(const { (#bound) as u64 })));
    let declarations = parameters.iter().map(|it| &it.declaration);
    let passings = parameters.iter().map(|it| &it.passing);
    let preparations = parameters.iter().map(|it| &it.preparation);
    let arguments = parameters.iter().flat_map(|it| &it.arguments);
    let unsafety = signature.unsafety;
    let safety = unsafety.map(|_| quote!(#[doc = "\n# Safety\nAs for the kernel."]));
    let [stream, config] = ["stream", "config"].map(|name| Ident::new(name, Span::mixed_site()));
    Ok(quote! {
        #errors

        #(#docs)*
        #allowances
        #visibility struct #name #body

        const _: () = {
            #(#attributes)*
            #[allow(dead_code, clippy::too_many_arguments)]
            #lints
            #signature #block
        };

        #allowances
        impl #impl_generics #ty #where_clause {
            fn __entry() -> #w::Entry {
                #w::Entry {
                    describe: || #description,
                    passing: &[#(#w::Passing::#passings),*],
                    max_threads: #max_threads,
                    min_blocks: #min_blocks,
                }
            }

            /// Queues this kernel, without blocking. The first call on a device compiles it.
            ///
            /// # Errors
            /// If it does not compile, or `config` is past a limit. If it panics, that is the error
            /// of the next call that waits.
            #safety
            pub #unsafety fn launch<'__buffers>(
                #stream: &::warpglass::Stream,
                #config: ::warpglass::LaunchConfig,
                #(#declarations),*
            ) -> ::warpglass::Result<()> {
                let mut __shared = #w::SharedLayout::new();
                #(#preparations)*
                // SAFETY: the arguments are those of the parameters, each slice with its own length.
                unsafe { #w::launch(#stream, #w::SharedLayout::apply(&__shared, #config), Self::__entry, &[#(#arguments),*]) }
            }

            /// Compiles it now, if no launch on this device has, and tells what it needs.
            ///
            /// # Errors
            /// If it does not compile.
            pub fn compile(device: &::warpglass::Device) -> ::warpglass::Result<::warpglass::Kernel> {
                #w::compile(device, Self::__entry)
            }

            /// The CUDA C++ that it becomes.
            ///
            /// # Errors
            /// If it is recursive, or past one of the compiler's limits.
            pub fn cuda_source() -> ::warpglass::Result<::std::string::String> {
                #w::cuda_source(Self::__entry)
            }
        }
    })
}
