//! SPL's data structures and iterators. Most are written in PHP, a file a class, so the JIT can inline them.

pub(crate) mod added_properties;
pub(crate) mod array_object;
pub(crate) mod internal_iterator;
mod iterators;

use added_properties::with_added_properties;
use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::{Array, Class, Object, Vm};

pub(crate) static LIBRARIES: &[&Library] = &[&LIBRARY, &iterators::LIBRARY];

static LIBRARY: Library = Library {
    classes: &[
        BuiltinClass::new(
            "OuterIterator",
            "interface OuterIterator extends Iterator { function getInnerIterator(): ?Iterator; }",
        ),
        BuiltinClass::new(
            "SeekableIterator",
            "interface SeekableIterator extends Iterator { function seek(int $offset): void; }",
        ),
        BuiltinClass::new(
            "RecursiveIterator",
            "interface RecursiveIterator extends Iterator {
                function hasChildren(): bool;
                function getChildren(): ?RecursiveIterator;
            }",
        ),
        BuiltinClass::new("SplObserver", "interface SplObserver { function update(SplSubject $subject): void; }"),
        BuiltinClass::new(
            "SplSubject",
            "interface SplSubject {
                function attach(SplObserver $observer): void;
                function detach(SplObserver $observer): void;
                function notify(): void;
            }",
        ),
        BuiltinClass::new(
            "SplMinHeap",
            "class SplMinHeap extends SplHeap {
                protected function compare(mixed $value1, mixed $value2): int { return $value2 <=> $value1; }
            }",
        ),
        BuiltinClass::new(
            "SplMaxHeap",
            "class SplMaxHeap extends SplHeap {
                protected function compare(mixed $value1, mixed $value2): int { return $value1 <=> $value2; }
            }",
        ),
        BuiltinClass::new("SplStack", "class SplStack extends SplDoublyLinkedList {}"),
        BuiltinClass::new(
            "SplQueue",
            "class SplQueue extends SplDoublyLinkedList {
                function enqueue(mixed $value): void { parent::push($value); }
                function dequeue(): mixed { return parent::shift(); }
            }",
        ),
        with_added_properties(BuiltinClass::new(
            "SplHeap",
            concat!(
                "abstract class SplHeap implements Countable, Iterator { private int $flags = 0;",
                include_str!("heap.inc"),
                "abstract protected function compare(mixed $value1, mixed $value2): int;
            function insert(mixed $value): true { return $this->add($value); }
            private function order($a, $b) { return $this->compare($a, $b); }
            private function present($entry) { return $entry; }
            }",
            ),
        )),
        with_added_properties(BuiltinClass::new(
            "SplPriorityQueue",
            concat!(
                "class SplPriorityQueue implements Countable, Iterator {",
                include_str!("priority_queue.inc"),
                include_str!("heap.inc"),
                "}",
            ),
        )),
        array_object::class(php_class!("ArrayObject"), array_object::OBJECT_METHODS),
        array_object::class(php_class!("ArrayIterator"), array_object::ITERATOR_METHODS),
        php_class!("AppendIterator"),
        php_class!("CachingIterator"),
        php_class!("CallbackFilterIterator"),
        php_class!("DirectoryIterator"),
        php_class!("EmptyIterator"),
        php_class!("FilesystemIterator"),
        php_class!("FilterIterator"),
        php_class!("GlobIterator"),
        php_class!("InfiniteIterator"),
        internal_iterator::CLASS,
        with_added_properties(php_class!("IteratorIterator")),
        php_class!("LimitIterator"),
        php_class!("MultipleIterator"),
        php_class!("NoRewindIterator"),
        php_class!("ParentIterator"),
        php_class!("RecursiveArrayIterator"),
        php_class!("RecursiveCachingIterator"),
        php_class!("RecursiveCallbackFilterIterator"),
        php_class!("RecursiveDirectoryIterator"),
        php_class!("RecursiveFilterIterator"),
        with_added_properties(php_class!("RecursiveIteratorIterator")),
        php_class!("RecursiveRegexIterator"),
        php_class!("RecursiveTreeIterator"),
        php_class!("RegexIterator"),
        with_added_properties(php_class!("SplDoublyLinkedList")),
        php_class!("SplFileInfo"),
        php_class!("SplFileObject"),
        with_added_properties(php_class!("SplFixedArray")),
        with_added_properties(php_class!("SplObjectStorage")),
        php_class!("SplTempFileObject"),
    ],
    start: |engine| {
        let hooks = &mut engine.object_hooks;
        hooks.contents.push(array_object::contents);
        hooks.contents.push(|object| array_in_first_slot(object, b"SplObjectStorage"));
        hooks.arrays.push(|_, object| array_object::as_array(object));
        hooks.arrays.push(fixed_array_as_array);
    },
    ..Library::EMPTY
};

/// The elements of a structure of this class, which declares them first.
fn array_in_first_slot(object: &Object, class: &[u8]) -> Option<Array> {
    if Class::of(object).is_named(class) { object.slots()[0].copied().into_array().ok() } else { None }
}

fn fixed_array_as_array(vm: &mut Vm, object: &Object) -> Option<Array> {
    let mut shown = array_in_first_slot(object, b"SplFixedArray")?;
    for (name, value) in vm.to_array(&object.into()).iter() {
        shown.insert(name, value.clone());
    }
    Some(shown)
}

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

    #[test]
    fn a_tree_is_drawn_by_looking_one_step_ahead() {
        let code = "echo implode(',', iterator_to_array(new RecursiveTreeIterator(
            new RecursiveArrayIterator([[1, 2], 3])), false));";
        assert_eq!(php(code), r"|-Array,| |-1,| \-2,\-3");
    }

    #[test]
    fn a_folder_is_walked_and_its_files_are_read_as_records() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("inner")).unwrap();
        std::fs::write(folder.path().join("inner/a.csv"), "1,\"x\ny\"\r\n\r\n2,z\r\n").unwrap();
        let code = format!(
            "$walk = new RecursiveIteratorIterator(new RecursiveDirectoryIterator({:?}, FilesystemIterator::SKIP_DOTS));
            foreach ($walk as $info) {{
                $file = $info->openFile();
                $file->setFlags($file::READ_CSV | $file::READ_AHEAD | $file::SKIP_EMPTY | $file::DROP_NEW_LINE);
                echo $walk->getSubPathname(), json_encode(iterator_to_array($file, false));
            }}",
            folder.path()
        );
        assert_eq!(php(&code), r#"inner/a.csv[["1","x\ny"],["2","z"]]"#);
    }

    #[test]
    fn structures_survive_serialization() {
        let code = "$queue = new SplQueue; $queue[] = 1; $set = new SplObjectStorage; $set[$queue] = 2;
            $copy = unserialize(serialize(new ArrayObject([$set, SplFixedArray::fromArray([3])])));
            foreach ($copy[0] as $member) echo $member->top(), $copy[0][$member], $copy[1][0];";
        assert_eq!(php(code), "123");
    }
}
