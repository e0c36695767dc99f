//! Fills in a template, which is a tree whose strings are Jinja.
//!
//! The YAML was parsed before this module saw it, and no result is parsed or rendered again. So a
//! value, whatever it holds, can only be the value of the field that names it.

use minijinja::value::{Serde, ValueKind};
use minijinja::{Environment, ErrorKind, Expression, UndefinedBehavior, Value as Jinja};
use serde_json::{Map, Value};
use trimtab_sdk::{Error, Result};

const MISSING: &str = "it has no value: correct the name, or add `| default(...)`";

pub struct Renderer(Environment<'static>);

impl Renderer {
    pub fn new() -> Self {
        let mut jinja = Environment::new();
        // `a.b.c | default(0)` works when `b` is missing, but nothing missing is ever printed.
        jinja.set_undefined_behavior(UndefinedBehavior::Chainable);
        jinja.set_formatter(|out, _, value| match value.kind() {
            ValueKind::Undefined | ValueKind::None => Err(minijinja::Error::new(ErrorKind::UndefinedError, MISSING)),
            ValueKind::Bool => Ok(write!(out, "{}", value.is_true())?),
            _ => Ok(write!(out, "{value}")?),
        });
        let syntax = jinja.syntax().to_builder().keep_trailing_newline(true).build();
        jinja.set_syntax(syntax.expect("the delimiters are the default ones"));
        Self(jinja)
    }

    /// Gives templates a variable.
    pub fn set(&mut self, name: &'static str, value: &impl serde::Serialize) {
        self.0.add_global(name, Serde(value));
    }

    pub fn holds(&self, expression: &str) -> Result<bool> {
        Ok(self.eval(expression).map_err(|error| invalid(expression, error))?.is_true())
    }

    /// A list that is missing is empty.
    pub fn items(&self, expression: &str) -> Result<Vec<Jinja>> {
        let list = self.eval(expression).map_err(|error| invalid(expression, error))?;
        match list.kind() {
            ValueKind::Undefined | ValueKind::None | ValueKind::Seq | ValueKind::Iterable => {
                Ok(list.try_iter()?.collect())
            }
            other => Err(invalid(expression, format!("it gives a {other}, and not a list"))),
        }
    }

    pub fn render(&self, template: &Value) -> Result<Value> {
        map_strings(template, &|text| match self.sole_expression(text) {
            Some(expression) => match expression.eval(())? {
                value if value.is_undefined() => Err(MISSING.into()),
                value => Ok(serde_json::to_value(value)?),
            },
            None => Ok(self.0.render_str(text, ())?.into()),
        })
    }

    /// Finds syntax errors.
    pub fn check<'a>(&self, expressions: impl IntoIterator<Item = &'a String>, template: &Value) -> Result<()> {
        for expression in expressions {
            self.0.compile_expression_owned(expression.clone()).map_err(|error| invalid(expression, error))?;
        }
        map_strings(template, &|text| Ok(self.0.template_from_str(text).map(|_| Value::Null)?)).map(drop)
    }

    /// A string that is one `{{ expression }}` and no more keeps that expression's type.
    fn sole_expression(&self, text: &str) -> Option<Expression<'_, 'static>> {
        let inner = text.strip_prefix("{{")?.strip_suffix("}}")?;
        // In `{{- a }}` the dash trims whitespace, and is no minus.
        self.0.compile_expression_owned(inner.trim_matches(['-', '+']).to_owned()).ok()
    }

    fn eval(&self, expression: &str) -> Result<Jinja, minijinja::Error> {
        self.0.compile_expression(expression)?.eval(())
    }
}

/// Leaves out the fields that come to `null`.
fn map_strings(tree: &Value, map: &dyn Fn(&str) -> Result<Value>) -> Result<Value> {
    match tree {
        Value::String(text) if text.contains('{') => map(text).map_err(|error| invalid(text, error.message())),
        Value::Array(items) => items.iter().map(|item| map_strings(item, map)).collect(),
        Value::Object(fields) => {
            let mapped = fields.iter().map(|(key, field)| Ok((key.clone(), map_strings(field, map)?)));
            let mut fields: Map<_, _> = mapped.collect::<Result<_>>()?;
            fields.retain(|_, field| !field.is_null());
            Ok(fields.into())
        }
        plain => Ok(plain.clone()),
    }
}

fn invalid(source: &str, why: impl std::fmt::Display) -> Error {
    Error::new("TemplateError", format!("{source:?}: {why}")).permanent()
}
