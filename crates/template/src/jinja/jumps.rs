//! `break` and `continue` within a block such as `with`, which MiniJinja would leave without closing it.
//!
//! There a jump only notes its word and skips the rest; it is made once the block has ended.

use minijinja::machinery::ast::Stmt;
use minijinja::{Environment, Value, functions};

use super::lower::Lowering;

/// Follows the filters of a `filter` block, whose text a jump discards.
pub const UNLESS_JUMPING: &str = "|__unless(__jump.word)";

pub fn install(environment: &mut Environment<'static>) {
    // A template may have a question called `namespace`.
    environment.add_function("__namespace", functions::namespace);
    environment.add_filter(
        "__unless",
        |text: Value, word: &str| {
            if word.is_empty() { text } else { "".into() }
        },
    );
}

/// Whether a statement may leave the loop that it is in.
pub fn jumps(statement: &Stmt<'_>) -> bool {
    let any = |body: &[Stmt<'_>]| body.iter().any(jumps);
    match statement {
        Stmt::Break(_) | Stmt::Continue(_) => true,
        Stmt::IfCond(conditional) => any(&conditional.true_body) || any(&conditional.false_body),
        Stmt::ForLoop(repeated) => any(&repeated.else_body),
        Stmt::WithBlock(block) => any(&block.body),
        Stmt::SetBlock(block) => any(&block.body),
        Stmt::FilterBlock(block) => any(&block.body),
        Stmt::AutoEscape(block) => any(&block.body),
        _ => false,
    }
}

impl<'a> Lowering<'a> {
    pub fn jump(&mut self, word: &str) {
        self.put(&if self.defers_jumps {
            format!("{{% set __jump.word = '{word}' %}}")
        } else {
            format!("{{% {word} %}}")
        });
    }

    pub fn statements(&mut self, statements: &[Stmt<'a>]) {
        let mut guards = 0;
        for statement in statements {
            self.statement(statement);
            if self.defers_jumps && jumps(statement) {
                self.put("{% if not __jump.word %}");
                guards += 1;
            }
        }
        self.put(&"{% endif %}".repeat(guards));
    }

    /// The outermost block that a jump leaves.
    pub fn block_with_jumps(&mut self, block: &Stmt<'a>) {
        self.put("{% set __jump = __namespace(word='') %}");
        self.defers_jumps = true;
        self.block(block);
        self.defers_jumps = false;
        self.put("{% if __jump.word == 'break' %}{% break %}{% elif __jump.word %}{% continue %}{% endif %}");
    }
}
