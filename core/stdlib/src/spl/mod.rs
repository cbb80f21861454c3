//! The Standard PHP Library.
//!
//! | Part | What it holds |
//! |---|---|
//! | `structures/` | Containers: `ArrayObject`, lists, heaps and `SplObjectStorage` |
//! | `iterators/` | Iterators that wrap other iterators, and the `iterator_` functions |
//! | `files/` | `SplFileInfo`, the directory iterators and `SplFileObject` |
//! | `internal_iterator.rs` | What `getIterator` gives for any built-in class |
//! | `state.rs`, `arguments.rs` | Hidden slots and checks of arguments, which the rest use |
//!
//! SPL's exceptions are declared with the VM's, and its functions on classes and autoloading are in `language/`.

#![deny(unsafe_code)]

mod arguments;
mod files;
pub(crate) mod internal_iterator;
mod iterators;
mod state;
mod structures;

use jitlab_vm::builtin::{BuiltinClass, Library};
use jitlab_vm::{Array, builtin, builtins};

pub(crate) static LIBRARIES: &[&Library] =
    &[&LIBRARY, &iterators::LIBRARY, &iterators::functions::LIBRARY, &structures::LIBRARY, &files::LIBRARY];

static LIBRARY: Library = Library {
    functions: builtins![spl_classes],
    classes: &[
        internal_iterator::CLASS,
        BuiltinClass::new("SplObserver", "interface SplObserver { function update(SplSubject $subject): void; }"),
        BuiltinClass::new(
            "SplSubject",
            "interface SplSubject {
                function attach(SplObserver $observer): void;
                function detach(SplObserver $observer): void;
                function notify(): void;
            }",
        ),
    ],
    ..Library::EMPTY
};

const EXCEPTIONS: [&str; 13] = [
    "BadFunctionCallException",
    "BadMethodCallException",
    "DomainException",
    "InvalidArgumentException",
    "LengthException",
    "LogicException",
    "OutOfBoundsException",
    "OutOfRangeException",
    "OverflowException",
    "RangeException",
    "RuntimeException",
    "UnderflowException",
    "UnexpectedValueException",
];

#[builtin]
fn spl_classes() -> Array {
    let declared = LIBRARIES.iter().flat_map(|library| library.classes).map(|class| class.name);
    // PHP counts this one as part of its core.
    let mut names: Vec<_> = declared.filter(|&name| name != "InternalIterator").chain(EXCEPTIONS).collect();
    names.sort_by_key(|name| name.to_ascii_lowercase());
    crate::record(names.into_iter().map(|name| (name, name.into())))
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
