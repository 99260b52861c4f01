//! Kernels, functions and the statements in them.

use std::mem::take;

use super::Parser;
use super::scope::{Meaning, Scope};
use crate::error::Result;
use crate::lex::Token;
use crate::{Function, Guard, Instruction, Location, Parameter, Space, Storage, Symbol};

impl<'a> Parser<'a> {
    pub(super) fn function(&mut self) -> Result<()> {
        let mut function = Function { line: self.line, ..Function::default() };
        function.is_kernel = self.advance()? == Token::Dotted("entry");
        if self.eat_token(Token::Dotted("attribute"))? {
            self.attributes()?;
        }
        self.scopes.push(Scope::default());
        let first_variable = self.module.variables.len();
        function.results = self.parameters()?;
        let name = self.name()?;
        function.name = name.to_owned();
        let index = self.declare_function(name)?;
        self.function = Some(index);
        for result in &mut self.module.variables[first_variable..] {
            result.owner = Some(index);
        }
        function.parameters = self.parameters()?;
        let in_register = |parameter: &Parameter| matches!(parameter.storage, Storage::Register(_));
        if function.is_kernel
            && (!function.results.is_empty() || function.parameters.iter().any(in_register))
        {
            return self.fail("a kernel has no results, and takes only `.param` parameters");
        }
        self.directives(&mut function)?;

        let mut counts = self.module.functions[index].body.is_none();
        if self.token == Token::Punct("{") {
            counts = self.define(name, Symbol::Function(index), counts)?;
            self.location = None;
            self.block()?;
            self.close_scope()?;
            function.body = Some(take(&mut self.body));
        } else {
            if !self.eat(";")? && !matches!(self.token, Token::Dotted(_)) {
                return self.expected("`{` or `;`");
            }
            self.close_scope()?;
        }
        function.registers = take(&mut self.registers);
        if counts {
            self.module.functions[index] = function;
        }
        self.function = None;
        Ok(())
    }

    fn declare_function(&mut self, name: &'a str) -> Result<usize> {
        let new = self.module.functions.len();
        self.share(name, Symbol::Function(new));
        match *self.scopes[0].names.entry(name).or_insert(Meaning::Symbol(Symbol::Function(new))) {
            Meaning::Symbol(Symbol::Function(index)) => {
                if index == new {
                    self.module.functions.push(Function::default());
                }
                Ok(index)
            }
            _ => self.fail(format!("`{name:.80}` is already the name of a variable")),
        }
    }

    fn parameters(&mut self) -> Result<Vec<Parameter>> {
        if self.eat("(")? { self.until(")", Self::parameter) } else { Ok(Vec::new()) }
    }

    fn parameter(&mut self) -> Result<Parameter> {
        let Token::Dotted(space @ ("param" | "reg")) = self.token else {
            return self.expected("`.param` or `.reg`");
        };
        self.advance()?;
        let shape = self.shape()?;
        let ty = shape.ty;
        if space == "param" {
            let index = self.variable(Space::Param, shape, false)?;
            let variable = &self.module.variables[index];
            return Ok(Parameter {
                storage: Storage::Variable(index),
                ty,
                size: variable.size,
                align: variable.align,
            });
        }
        if shape.width > 1 {
            return self.fail("a vector register cannot be a parameter; pass its elements");
        }
        let (name, storage, size) =
            (self.name()?, Storage::Register(self.registers.len()), ty.bytes().into());
        let meaning = self.new_register(ty, 1);
        self.declare(name, meaning)?;
        Ok(Parameter { storage, ty, size, align: size })
    }

    fn directives(&mut self, function: &mut Function) -> Result<()> {
        loop {
            match self.token {
                Token::Dotted("pragma") => self.pragma()?,
                Token::Dotted(
                    name @ ("maxntid"
                    | "reqntid"
                    | "minnctapersm"
                    | "maxnctapersm"
                    | "maxnreg"
                    | "noreturn"
                    | "explicitcluster"
                    | "reqnctapercluster"
                    | "maxclusterrank"
                    | "blocksareclusters"
                    | "abi_preserve"
                    | "abi_preserve_control"),
                ) => {
                    self.advance()?;
                    let values = match self.token {
                        Token::Number(_) => self.separated(Self::small_number)?,
                        _ => Vec::new(),
                    };
                    function.directives.insert(name.to_owned(), values);
                }
                _ => return Ok(()),
            }
        }
    }

    fn block(&mut self) -> Result<()> {
        self.expect("{")?;
        self.scopes.push(Scope::default());
        while !self.eat("}")? {
            self.statement()?;
        }
        self.close_scope()
    }

    fn statement(&mut self) -> Result<()> {
        let external = self.eat_token(Token::Dotted("extern"))?;
        match self.token {
            Token::Punct("{") => self.nested(Self::block),
            Token::Punct(";") => self.expect(";"),
            Token::Punct("@") => {
                let guard = self.guard()?;
                let (line, opcode) = (self.line, self.name()?);
                self.instruction(Some(guard), opcode, line)
            }
            Token::Name(name) => {
                let line = self.line;
                self.advance()?;
                if self.eat(":")? {
                    self.labelled(name)
                } else {
                    self.instruction(None, name, line)
                }
            }
            Token::Dotted("reg") => self.register_declarations(),
            Token::Dotted("loc") => self.source_location(),
            Token::Dotted("file") => self.file(),
            Token::Dotted("pragma") => self.pragma(),
            Token::Dotted(name) => match Space::from_name(name) {
                Some(space) => self.variables(space, external),
                None => self.expected("an instruction or a declaration"),
            },
            _ => self.expected("an instruction, a declaration or `}`"),
        }
    }

    fn guard(&mut self) -> Result<Guard> {
        self.advance()?;
        let negated = self.eat("!")?;
        Ok(Guard { register: self.predicate()?, negated })
    }

    fn labelled(&mut self, name: &'a str) -> Result<()> {
        let meaning = match self.token {
            Token::Dotted("branchtargets") => {
                self.advance()?;
                let labels = self.separated(|parser| {
                    let (line, label) = (parser.line, parser.name()?);
                    Ok(parser.use_label(label, line))
                })?;
                self.body.tables.push(labels);
                Meaning::Table(self.body.tables.len() - 1)
            }
            // A call's own arguments say all that these do.
            Token::Dotted("callprototype" | "calltargets") => {
                while !matches!(self.token, Token::Punct(";") | Token::End) {
                    self.advance()?;
                }
                Meaning::Prototype
            }
            _ => return self.define_label(name),
        };
        self.declare(name, meaning)?;
        self.expect(";")
    }

    fn instruction(&mut self, guard: Option<Guard>, opcode: &str, line: u32) -> Result<()> {
        let mut mnemonic = opcode.to_owned();
        while let Token::Dotted(modifier) = self.token {
            mnemonic.extend([".", modifier]);
            self.advance()?;
        }
        let operands = self.until(";", |parser| parser.operand(opcode == "call"))?;
        let instruction = Instruction {
            guard,
            mnemonic: mnemonic.into(),
            operands,
            line,
            location: self.location,
            used_bytes: self.used_bytes.take(),
        };
        self.body.instructions.push(instruction);
        Ok(())
    }

    fn position(&mut self) -> Result<[u32; 3]> {
        Ok([self.file_number()?, self.small_number()?, self.small_number()?])
    }

    fn source_location(&mut self) -> Result<()> {
        self.advance()?;
        let position = self.position()?;
        let mut inlined_at = None;
        while self.eat(",")? {
            if self.eat_token(Token::Name("inlined_at"))? {
                // The call's own `.loc` came earlier, and says where that was inlined in turn.
                let call = self.position()?;
                let known = self.locations.get(&call).copied();
                inlined_at = Some(known.unwrap_or_else(|| self.add_location(call, None)));
            } else if self.eat_token(Token::Name("function_name"))? {
                self.advance()?;
                self.offset()?;
            } else {
                return self.expected("`function_name` or `inlined_at`");
            }
        }
        self.location = Some(self.add_location(position, inlined_at));
        Ok(())
    }

    fn add_location(
        &mut self,
        position @ [file, line, column]: [u32; 3],
        inlined_at: Option<usize>,
    ) -> usize {
        let location = Location { file, line, column, inlined_at };
        let locations = &mut self.module.locations;
        let latest = self.locations.entry(position).or_insert(locations.len());
        if locations.get(*latest) != Some(&location) {
            *latest = locations.len();
            locations.push(location);
        }
        *latest
    }
}
