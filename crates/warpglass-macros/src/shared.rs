//! `shared![..]`: its sizes, and what it means to rustc.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Expr, Ident, Macro, Result, Token, Type};

use crate::{private, refusal};

pub struct Shared {
    element: Type,
    /// The outermost first.
    sizes: Vec<Expr>,
}

impl Parse for Shared {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let (mut element, mut sizes) = (input.parse()?, Vec::new());
        if input.parse::<Option<Token![;]>>()?.is_some() {
            sizes.push(input.parse()?);
        }
        while let Type::Array(array) = element {
            sizes.push(array.len);
            element = *array.elem;
        }
        Ok(Self { element, sizes })
    }
}

/// Looks in an expression for a name that passes a test, and for calls outside a `const` block.
struct Search<'a> {
    is_wanted: &'a dyn Fn(&Ident) -> bool,
    found: bool,
    calls: bool,
}

impl Visit<'_> for Search<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        let calls = self.calls || matches!(expr, Expr::Call(_) | Expr::MethodCall(_));
        syn::visit::visit_expr(self, expr);
        self.calls = calls || self.calls && !matches!(expr, Expr::Const(_));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.found |= path.segments.first().is_some_and(|first| (self.is_wanted)(&first.ident));
        syn::visit::visit_path(self, path);
    }
}

fn search<'a>(expr: &Expr, is_wanted: &'a dyn Fn(&Ident) -> bool) -> Search<'a> {
    let mut search = Search { is_wanted, found: false, calls: false };
    search.visit_expr(expr);
    search
}

impl Shared {
    pub fn of(call: &Macro) -> Result<Self> {
        call.parse_body().map_err(|_| {
            refusal(
                call,
                "`shared!` takes a type, written as an array is",
                "write `shared![f32; 256]`, `shared![[f32; 32]; 32]` or `shared![u32]`",
            )
        })
    }

    pub fn check_constant(&self, is_variable: &dyn Fn(&Ident) -> bool) -> Result<()> {
        let varies = |size: &&Expr| {
            let search = search(size, is_variable);
            search.found || search.calls
        };
        // The innermost size comes first in the text.
        let Some(size) = self.sizes.iter().rev().find(varies) else { return Ok(()) };
        let mut cure = "use a `const`, or a const generic: `fn kernel<const N: usize>(..)`\n\
                        help: or size it at launch, as dynamic shared memory: add the parameter \
                        `#[shared] name: &mut [T]` to the kernel"
            .to_owned();
        let text = size.to_token_stream().to_string();
        if ["block_dim", "grid_dim"].iter().any(|name| text.contains(name)) {
            cure += "\nnote: a launch chooses its dimensions, so they are not constants even after \
                     an `assert!`";
        } else if !search(size, is_variable).found {
            cure += "\nnote: to call a `const fn` here, write `const { .. }`";
        }
        Err(refusal(size, "a shared array's size must be a compile-time constant", &cure))
    }

    /// Stable Rust has no array of `N + 1` elements for a generic `N`. So the sizes down to the last
    /// such are kept as values, and this gives them and the type of what they count.
    pub fn split(&self, generics: &[Ident]) -> (&[Expr], TokenStream) {
        let is_computed = |size: &Expr| {
            let is_name = matches!(size, Expr::Path(path) if path.path.get_ident().is_some());
            !is_name && search(size, &|name| generics.contains(name)).found
        };
        let count = self.sizes.iter().take(2).rposition(is_computed).map_or(0, |last| last + 1);
        let (counts, rest) = self.sizes.split_at(count);
        let nest = |inner, size: &Expr| quote_spanned!(self.element.span()=> [#inner; #size]);
        (counts, rest.iter().rev().fold(self.element.to_token_stream(), nest))
    }

    /// Memory of the right type for rustc to check, and for the CPU to use.
    pub fn on_host(&self, generics: &[Ident]) -> TokenStream {
        let (w, (counts, element)) = (private(self.element.span()), self.split(generics));
        match counts {
            [] => quote!(&mut #w::shared::<#element>()),
            [len] => quote!(&mut #w::shared_slice::<#element>(const { #len })[..]),
            _ => quote!(&mut #w::shared_rows::<#element>(#(const { #counts }),*)),
        }
    }
}
