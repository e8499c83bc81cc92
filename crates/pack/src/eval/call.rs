//! Defining and calling functions.

use std::rc::Rc;

use ruff_python_ast::{self as ast, Expr};
use ruff_text_size::Ranged;

use super::statement::Flow;
use super::value::{Binding, Code, DictId, Function, Kind, ObjectId, Scope, ScopeId, Shape, Value};
use super::{Frame, Machine, Outcome};

#[derive(Clone, Default)]
pub(crate) struct Arguments {
    pub(super) positional: Vec<Value>,
    pub(super) keywords: Vec<(Rc<str>, Value)>,
    /// There may be more, from a `*` or `**` of something unknown.
    pub(super) open: bool,
}

impl Arguments {
    pub(super) fn of(values: impl IntoIterator<Item = Value>) -> Self {
        Self {
            positional: values.into_iter().collect(),
            ..Self::default()
        }
    }

    /// An argument by position, else by keyword.
    pub(super) fn get(&self, position: usize, keyword: &str) -> Option<&Value> {
        self.positional
            .get(position)
            .or_else(|| self.keyword(keyword))
    }

    pub(super) fn keyword(&self, keyword: &str) -> Option<&Value> {
        self.keywords
            .iter()
            .find(|(name, _)| &**name == keyword)
            .map(|(_, value)| value)
    }

    pub(super) fn after(mut self, first: Value) -> Self {
        self.positional.insert(0, first);
        self
    }
}

impl<'a> Code<'a> {
    pub fn parameters(self) -> Option<&'a ast::Parameters> {
        match self {
            Self::Def(definition) => Some(&definition.parameters),
            Self::Lambda(lambda) => lambda.parameters.as_deref(),
        }
    }
}

impl<'a> Machine<'a> {
    /// The scope that code defined here sees; a class body is not part of it.
    pub(super) fn closure(&self) -> ScopeId {
        let scope = self.heap.scopes[self.frame.scope];
        scope
            .parent
            .filter(|_| scope.is_class)
            .unwrap_or(self.frame.scope)
    }

    pub(super) fn function(&mut self, code: Code<'a>) -> Outcome {
        let parameters = code
            .parameters()
            .into_iter()
            .flat_map(ast::Parameters::iter_non_variadic_params);
        let defaults = parameters
            .map(|parameter| {
                parameter
                    .default()
                    .map(|default| self.evaluate(default))
                    .transpose()
            })
            .collect::<Outcome<_>>()?;
        let function = Function {
            code,
            binding: Binding::Instance,
            wrapped: false,
            is_abstract: false,
            is_cached: false,
            closure: self.closure(),
            owner: None,
            defaults,
        };
        let names = self.heap.dict();
        Ok(Value::Object(self.heap.object(
            Kind::Function(function),
            names,
            self.here,
        )))
    }

    pub(super) fn define_function(&mut self, definition: &'a ast::StmtFunctionDef) -> Outcome<()> {
        self.here = self.site(&definition.name);
        let function = self.function(Code::Def(definition))?;
        self.read_annotations(definition)?;
        let value = self.decorate(function, &definition.decorator_list)?;
        self.bind(&definition.name, value);
        Ok(())
    }

    /// Python reads the names in a signature's annotations, unless the module defers that.
    fn read_annotations(&mut self, definition: &'a ast::StmtFunctionDef) -> Outcome<()> {
        let module = self.heap.scopes[self.frame.scope].module;
        if !self.is_exposed()
            || definition.type_params.is_some()
            || self.heap.names(module).get("annotations").is_some()
        {
            return Ok(());
        }
        let parameters = definition
            .parameters
            .iter()
            .filter_map(ruff_python_ast::AnyParameterRef::annotation);
        let mut parts: Vec<&Expr> = parameters.chain(definition.returns.as_deref()).collect();
        while let Some(part) = parts.pop() {
            match part {
                Expr::Name(_) => drop(self.evaluate(part)?),
                Expr::Attribute(attribute) => parts.push(&attribute.value),
                Expr::Subscript(generic) => parts.extend([&*generic.value, &*generic.slice]),
                Expr::BinOp(union) => parts.extend([&*union.left, &*union.right]),
                Expr::Tuple(tuple) => parts.extend(&tuple.elts),
                _ => {}
            }
        }
        Ok(())
    }

    /// A decorator from outside the pack is taken to give back what it was given.
    pub(super) fn decorate(
        &mut self,
        mut value: Value,
        decorators: &'a [ast::Decorator],
    ) -> Outcome {
        for decorator in decorators.iter().rev() {
            let decorator = self.evaluate(&decorator.expression)?;
            if !decorator.is_opaque() || matches!(decorator, Value::Method(..)) {
                value = self.call(&decorator, Arguments::of([value]))?;
            } else if let Value::Object(object) = value {
                self.wrap(
                    object,
                    if let Value::External(name) = &decorator {
                        name
                    } else {
                        ""
                    },
                );
            }
        }
        Ok(value)
    }

    pub(super) fn wrap(&mut self, object: ObjectId, decorator: &str) {
        let doubt = self.doubt("a decorator from outside the pack is applied");
        let object = &mut self.heap.objects[object];
        match (&mut object.kind, decorator) {
            (Kind::Function(function), "classmethod") => function.binding = Binding::Class,
            (Kind::Function(function), "staticmethod") => function.binding = Binding::Static,
            (Kind::Function(function), "property" | "functools.cached_property") => {
                function.binding = Binding::Property;
            }
            (Kind::Function(function), "abc.abstractmethod") => function.is_abstract = true,
            (Kind::Function(function), _) => {
                function.wrapped = true;
                function.is_cached |=
                    matches!(decorator, "functools.cache" | "functools.lru_cache");
            }
            (_, "dataclasses.dataclass") => {}
            _ => self.heap.dicts[object.names].open = Some(doubt),
        }
    }

    pub(super) fn arguments(&mut self, written: &'a ast::Arguments) -> Outcome<Arguments> {
        let mut arguments = Arguments::default();
        for argument in &written.args {
            if let Expr::Starred(starred) = argument {
                let value = self.evaluate(&starred.value)?;
                let members = self.exact_members(&value)?;
                arguments.open |= members.is_none();
                arguments
                    .positional
                    .extend(members.unwrap_or_else(|| vec![self.unknown()]));
            } else {
                arguments.positional.push(self.evaluate(argument)?);
            }
        }
        for keyword in &written.keywords {
            match (&keyword.arg, self.evaluate(&keyword.value)?) {
                (Some(name), value) => arguments.keywords.push((name.as_str().into(), value)),
                (None, Value::Dict(dict)) => {
                    let dict = &self.heap.dicts[dict];
                    arguments.open |= !dict.is_exact();
                    let entries = dict.entries.iter();
                    arguments.keywords.extend(
                        entries.map(|(name, entry)| (name.clone(), entry.item.value.clone())),
                    );
                }
                (None, _) => arguments.open = true,
            }
        }
        Ok(arguments)
    }

    pub(super) fn call_expression(&mut self, call: &'a ast::ExprCall) -> Outcome {
        let callee = self.evaluate(&call.func)?;
        let arguments = self.arguments(&call.arguments)?;
        let site = self.site(call);
        let statement = std::mem::replace(&mut self.here, site);
        let value = self.call(&callee, arguments);
        self.here = statement;
        value
    }

    pub fn call(&mut self, callee: &Value, arguments: Arguments) -> Outcome {
        self.spend(1)?;
        self.depth += 1;
        let value = match callee {
            Value::Bound(function, receiver) => {
                self.run(*function, &arguments.after((**receiver).clone()))
            }
            Value::Object(object) => match self.heap.objects[*object].kind {
                Kind::Function(_) => self.run(*object, &arguments),
                Kind::Class(ref class) => {
                    let own = class
                        .metaclass
                        .and_then(|metaclass| self.heap.inherited(metaclass, "__call__"));
                    match own.map(|item| item.value.clone()) {
                        Some(method) => self.call(&method, arguments.after(callee.clone())),
                        None => self.instantiate(*object, arguments),
                    }
                }
                _ => self
                    .attribute(callee, "__call__")
                    .and_then(|method| self.call(&method, arguments)),
            },
            Value::Method(receiver, name) => self.method(receiver, name, &arguments),
            Value::External(name) => self.call_external(name, &arguments),
            Value::Unknown(_) => self.escape(&arguments).map(|_| callee.clone()),
            _ => self.escape(&arguments),
        };
        self.depth -= 1;
        value
    }

    fn method(&mut self, receiver: &Value, name: &str, arguments: &Arguments) -> Outcome {
        match receiver {
            Value::Str(text) => self.text_method(text, name, arguments),
            Value::Path(path) => self.path_method(path, name, arguments),
            Value::List(list) => self.list_method(*list, name, arguments),
            Value::Dict(dict) => self.dict_method(*dict, name, arguments),
            Value::Object(object) => self.object_method(*object, name, arguments),
            _ => self.escape(arguments),
        }
    }

    fn run(&mut self, object: ObjectId, arguments: &Arguments) -> Outcome {
        let Kind::Function(function) = self.heap.objects[object].kind.clone() else {
            return self.escape(arguments);
        };
        let memory = self.heap.objects[object].names;
        let keys = arguments.positional.iter().map(Value::key);
        let key = (function.is_cached && arguments.keywords.is_empty())
            .then(|| {
                Some(format!(
                    "\0{}",
                    keys.collect::<Option<Vec<_>>>()?.join("\0")
                ))
            })
            .flatten();
        if let Some(known) = key
            .as_ref()
            .and_then(|key| self.heap.dicts[memory].get(key))
        {
            return Ok(known.clone());
        }
        let value = self.enter(object, &function, arguments)?;
        if let Some(key) = key {
            self.set_name(memory, &key, value.clone());
        }
        Ok(value)
    }

    fn enter(
        &mut self,
        object: ObjectId,
        function: &Function<'a>,
        arguments: &Arguments,
    ) -> Outcome {
        // Recursion on unknown values has no end.
        let is_unknown = |value: &Value| matches!(value, Value::Unknown(_));
        if self.active.contains(&object)
            && (self.forks > 8 || arguments.positional.iter().any(is_unknown))
        {
            return self.escape(arguments);
        }
        let closure = self.heap.scopes[function.closure];
        let names = self.heap.dict();
        self.heap.scopes.push(Scope {
            names,
            parent: Some(function.closure),
            is_class: false,
            ..closure
        });
        self.pass(function, arguments, names);
        let yields = self.may_yield(function).then(|| self.new_list());
        let frame = Frame {
            function: Some(object),
            receiver: arguments.positional.first().cloned(),
            yields,
            ..Frame::new(self.heap.scopes.len() - 1)
        };
        let caller = (std::mem::replace(&mut self.frame, frame), self.here);
        self.here = self.heap.objects[object].site;
        self.active.push(object);
        let outer = self.pending.len();
        let end = match function.code {
            Code::Def(definition) => self.block(&definition.body),
            Code::Lambda(lambda) => self.evaluate(&lambda.body).map(Flow::Return),
        };
        let exits = self.settle(outer, |_| true);
        self.active.pop();
        (self.frame, self.here) = caller;
        let returned = |flow| {
            if let Flow::Return(value) = flow {
                value
            } else {
                Value::None
            }
        };
        let mut result = end.map(returned);
        for (exit, doubt) in exits {
            result = match result {
                Ok(value) => Ok(self.join(&value, &returned(exit), doubt)),
                Err(super::Raise::Exhausted) => break,
                Err(_) => Ok(returned(exit)),
            };
        }
        result.map(|value| yields.map_or(value, Value::List))
    }

    fn may_yield(&self, function: &Function) -> bool {
        let Code::Def(definition) = function.code else {
            return false;
        };
        let text = &self
            .pack
            .python(self.heap.scopes[function.closure].file)
            .source
            .text;
        text[definition.range()].contains("yield") && crate::python::is_generator(definition)
    }

    fn pass(&mut self, function: &Function, arguments: &Arguments, names: DictId) {
        let Some(parameters) = function.code.parameters() else {
            return;
        };
        let by_position = parameters.posonlyargs.len() + parameters.args.len();
        for (position, parameter) in parameters.iter_non_variadic_params().enumerate() {
            let given = arguments.get(
                if position < by_position {
                    position
                } else {
                    usize::MAX
                },
                parameter.name(),
            );
            let value = given.or(function.defaults[position]
                .as_ref()
                .filter(|_| !arguments.open));
            self.set_name(names, parameter.name(), self.or_unknown(value.cloned()));
        }
        if let Some(rest) = &parameters.vararg {
            let values = arguments.positional.iter().skip(by_position).cloned();
            let values = if arguments.open {
                self.unknown()
            } else {
                self.sequence(Shape::Tuple, values)
            };
            self.set_name(names, rest.name(), values);
        }
        if let Some(rest) = &parameters.kwarg {
            let dict = self.heap.dict();
            self.heap.dicts[dict].open = arguments.open.then(|| self.doubt_about(&self.unknown()));
            for (name, value) in arguments
                .keywords
                .iter()
                .filter(|(name, _)| !parameters.includes(name))
            {
                self.set_name(dict, name, value.clone());
            }
            self.set_name(names, rest.name(), Value::Dict(dict));
        }
    }
}
