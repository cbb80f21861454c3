//! Statements that make blocks: branches, switches, loops and cold paths.

use jitlab_lir::{Block, Edge, IntCondition, IntOp, Op, Terminator, Type, Value, Width};

use super::Generator;

impl Generator<'_> {
    pub(super) fn control_statement(&mut self, depth: u32) {
        match self.rng.u8(..20) {
            0..6 => self.branch(depth),
            6..8 => self.switch(depth),
            8..13 => self.counted_loop(depth),
            13..15 => self.irreducible_loop(depth),
            15..19 => self.release(),
            _ => self.early_return(),
        }
    }

    fn some_types(&mut self) -> Vec<Type> {
        (0..self.rng.usize(..self.reach.min(18) + 1)).map(|_| self.any_type()).collect()
    }

    fn new_block(&mut self, types: &[Type]) -> Block {
        let cold = self.chance(10);
        let block = self.function.add_block(cold);
        for &ty in types {
            self.function.add_param(block, ty);
        }
        block
    }

    fn enter(&mut self, block: Block) {
        self.block = block;
        self.scope.extend(&self.function.block(block).params);
    }

    fn edge_to(&mut self, block: Block) -> Edge {
        let params = &self.function.block(block).params;
        let types: Vec<_> = params.iter().map(|&param| self.function.type_of(param)).collect();
        Edge { block, args: self.pick_all(&types) }
    }

    fn body(&mut self, depth: u32) {
        for _ in 0..self.rng.u32(..8).min(self.budget) {
            self.statement(depth);
        }
    }

    /// Writes `block` and what follows it, then forgets the values defined there.
    fn aside(&mut self, block: Block, write: impl FnOnce(&mut Self)) {
        let outer_block = self.block;
        let outer_scope = self.scope.len();
        let outer_exit = self.open_exit;
        self.enter(block);
        write(self);
        self.scope.truncate(outer_scope);
        self.block = outer_block;
        self.open_exit = outer_exit;
    }

    /// An edge that leads to `join`: through statements of its own, or directly and so critical.
    fn arm(&mut self, join: Block, depth: u32) -> Edge {
        if self.chance(30) {
            return self.edge_to(join);
        }
        let types = if self.chance(20) { self.some_types() } else { Vec::new() };
        let block = self.new_block(&types);
        self.aside(block, |this| {
            this.body(depth);
            let edge = this.edge_to(join);
            this.terminate(Terminator::Jump(edge));
        });
        self.edge_to(block)
    }

    fn branch(&mut self, depth: u32) {
        let types = self.some_types();
        let join = self.new_block(&types);
        let edges = [self.arm(join, depth), self.arm(join, depth)];
        let condition = self.condition();
        self.terminate(Terminator::Branch(condition, edges));
        self.enter(join);
    }

    fn switch(&mut self, depth: u32) {
        let types = self.some_types();
        let join = self.new_block(&types);
        let edges = (0..self.rng.u8(1..8)).map(|_| self.arm(join, depth)).collect();
        let mask = self.one_of(&[3, 7, 1 << 32 | 3, -1]);
        let index = self.masked(mask);
        self.terminate(Terminator::Switch(index, edges));
        self.enter(join);
    }

    /// A block whose last parameter counts the trips that are left.
    fn loop_header(&mut self) -> (Block, Value) {
        let types = self.some_types();
        let header = self.new_block(&types);
        (header, self.function.add_param(header, Type::I64))
    }

    fn counting_edge(&mut self, header: Block, count: Value) -> Edge {
        let mut edge = self.edge_to(header);
        *edge.args.last_mut().expect("a header has a counter") = count;
        edge
    }

    /// Goes on to `header` while `count` lasts, and then to `after`.
    fn latch(&mut self, count: Value, header: Block, after: Block) {
        let left = self.with_constant(IntOp::Sub, count, 1);
        let edges = [self.edge_to(after), self.counting_edge(header, left)];
        let done = self.compare_with(IntCondition::Less, left, 0);
        self.terminate(Terminator::Branch(done, edges));
    }

    fn counted_loop(&mut self, depth: u32) {
        let (header, count) = self.loop_header();
        let after = self.new_block(&[]);
        let trips = self.masked(7);
        let entry = self.counting_edge(header, trips);
        self.terminate(Terminator::Jump(entry));
        self.enter(header);
        self.body(depth);
        self.latch(count, header, after);
        self.enter(after);
    }

    /// Two headers that lead to each other, and can each be entered first.
    fn irreducible_loop(&mut self, depth: u32) {
        let headers = [self.loop_header(), self.loop_header()];
        let types = self.some_types();
        let after = self.new_block(&types);
        let trips = self.masked(7);
        let condition = self.condition();
        let edges = headers.map(|(header, _)| self.counting_edge(header, trips));
        self.terminate(Terminator::Branch(condition, edges));
        for (side, (header, count)) in headers.into_iter().enumerate() {
            self.aside(header, |this| {
                this.body(depth);
                this.latch(count, headers[1 - side].0, after);
            });
        }
        self.enter(after);
    }

    /// The shape of dropping a reference: a decrement in memory, and a cold call that rejoins.
    fn release(&mut self) {
        let location = self.location(Width::U32);
        let count = self.emit(Op::Load(location));
        let left = self.with_constant(IntOp::Add, count, -1);
        self.effect(Op::Store(location, left));
        let tested = if self.rng.bool() { left } else { self.with_constant(IntOp::And, left, 1) };
        let is_last = self.compare_with(IntCondition::Equal, tested, 0);
        let slow = self.function.add_block(true);
        let join = self.function.add_block(false);
        self.terminate(Terminator::Branch(is_last, [slow.into(), join.into()]));
        self.aside(slow, |this| {
            let call = this.call();
            this.effect(call);
            this.terminate(Terminator::Jump(join.into()));
        });
        self.enter(join);
    }

    fn early_return(&mut self) {
        let next = self.new_block(&[]);
        let out = self.new_block(&[]);
        let (condition, usually) = self.likely_condition();
        let edges = if usually { [next, out] } else { [out, next] };
        self.terminate(Terminator::Branch(condition, edges.map(Edge::from)));
        self.aside(out, |this| {
            let terminator = if this.rng.bool() {
                Terminator::Return(this.pick(Type::I64))
            } else {
                Terminator::Exit(this.side_exit())
            };
            this.terminate(terminator);
        });
        self.enter(next);
    }
}
