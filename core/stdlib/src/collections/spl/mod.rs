//! SPL's data structures and iterators. Most are written in PHP, a file a class, so the JIT can inline them.
//!
//! Their methods declare no return types: PHP's are tentative, and a subclass may leave them out.

mod array_object;

use jitlab_vm::builtin::{BuiltinClass, Library};

/// The declaration in a class's file, without the opening tag.
macro_rules! source {
    ($name:literal) => {
        include_str!(concat!($name, ".php")).split_at("<?php".len()).1
    };
}

macro_rules! from_file {
    ($name:literal) => {
        BuiltinClass::new($name, source!($name))
    };
}

pub(super) static LIBRARY: Library = Library {
    classes: &[
        BuiltinClass::new("OuterIterator", "interface OuterIterator extends Iterator { function getInnerIterator(); }"),
        BuiltinClass::new(
            "SeekableIterator",
            "interface SeekableIterator extends Iterator { function seek(int $offset); }",
        ),
        BuiltinClass::new(
            "RecursiveIterator",
            "interface RecursiveIterator extends Iterator { function hasChildren(); function getChildren(); }",
        ),
        BuiltinClass::new("SplObserver", "interface SplObserver { function update(SplSubject $subject); }"),
        BuiltinClass::new(
            "SplSubject",
            "interface SplSubject {
                function attach(SplObserver $observer); function detach(SplObserver $observer); function notify();
            }",
        ),
        BuiltinClass::new(
            "SplMinHeap",
            "class SplMinHeap extends SplHeap {
                protected function compare(mixed $value1, mixed $value2) { return $value2 <=> $value1; }
            }",
        ),
        BuiltinClass::new(
            "SplMaxHeap",
            "class SplMaxHeap extends SplHeap {
                protected function compare(mixed $value1, mixed $value2) { return $value1 <=> $value2; }
            }",
        ),
        BuiltinClass::new("SplStack", "class SplStack extends SplDoublyLinkedList {}"),
        BuiltinClass::new(
            "SplQueue",
            "class SplQueue extends SplDoublyLinkedList {
                function enqueue(mixed $value) { parent::push($value); }
                function dequeue() { return parent::shift(); }
            }",
        ),
        BuiltinClass::new(
            "SplHeap",
            concat!(
                "abstract class SplHeap implements Countable, Iterator { private int $flags = 0;",
                include_str!("heap.inc"),
                "abstract protected function compare(mixed $value1, mixed $value2);
            function insert(mixed $value) { return $this->add($value); }
            private function order($a, $b) { return $this->compare($a, $b); }
            private function present($entry) { return $entry; }
            }",
            ),
        ),
        BuiltinClass::new(
            "SplPriorityQueue",
            concat!(
                "class SplPriorityQueue implements Countable, Iterator {",
                include_str!("priority_queue.inc"),
                include_str!("heap.inc"),
                "}",
            ),
        ),
        array_object::class("ArrayObject", source!("ArrayObject"), array_object::OBJECT_METHODS),
        array_object::class("ArrayIterator", source!("ArrayIterator"), array_object::ITERATOR_METHODS),
        from_file!("AppendIterator"),
        from_file!("CallbackFilterIterator"),
        from_file!("EmptyIterator"),
        from_file!("FilterIterator"),
        from_file!("InfiniteIterator"),
        from_file!("IteratorIterator"),
        from_file!("LimitIterator"),
        from_file!("NoRewindIterator"),
        from_file!("RecursiveArrayIterator"),
        from_file!("RecursiveIteratorIterator"),
        from_file!("SplDoublyLinkedList"),
        from_file!("SplFixedArray"),
        from_file!("SplObjectStorage"),
    ],
    ..Library::EMPTY
};

#[cfg(test)]
mod tests {
    use crate::testing::php;

    #[test]
    fn a_stack_is_indexed_and_iterated_from_its_top() {
        let code = "$s = new SplStack; $s[] = 1; $s->push(2); $s->unshift(0);
            echo json_encode([$s[0], iterator_to_array($s), $s->pop(), $s->shift(), count($s)]);";
        assert_eq!(php(code), r#"[2,{"2":2,"1":1,"0":0},2,0,1]"#);
    }

    #[test]
    fn equal_priorities_leave_in_the_order_that_php_gives() {
        let code = "$q = new SplPriorityQueue; foreach (range(0, 9) as $i) $q->insert($i, $i % 2);
            echo json_encode(iterator_to_array($q, false));";
        assert_eq!(php(code), "[1,3,7,9,5,2,8,4,6,0]");
    }

    #[test]
    fn a_storage_tells_equal_objects_apart() {
        let code =
            "$s = new SplObjectStorage; $s[$a = new stdClass] = 1; echo json_encode([$s[$a], isset($s[clone $a])]);";
        assert_eq!(php(code), "[1,false]");
    }

    #[test]
    fn a_fixed_array_does_not_grow() {
        let code = "try { $a = new SplFixedArray(1); $a[1] = 0; } catch (Throwable $e) { echo $e->getMessage(); }";
        assert_eq!(php(code), "Index invalid or out of range");
    }

    #[test]
    fn children_can_come_before_their_parents() {
        let code = "$tree = new RecursiveArrayIterator([1, [2, [3]]]);
            $walk = new RecursiveIteratorIterator($tree, RecursiveIteratorIterator::CHILD_FIRST);
            echo json_encode(iterator_to_array($walk, false));";
        assert_eq!(php(code), "[1,2,3,[3],[2,[3]]]");
    }

    #[test]
    fn iterators_wrap_one_another() {
        let code = "$odd = new CallbackFilterIterator(new ArrayIterator([1, 2, 3]), fn($x) => $x & 1);
            $all = new AppendIterator; $all->append(new EmptyIterator); $all->append(new InfiniteIterator($odd));
            echo json_encode(iterator_to_array(new LimitIterator($all, 1, 4), false));";
        assert_eq!(php(code), "[3,1,3,1]");
    }
}
