<?php
class ParentIterator extends RecursiveFilterIterator {
    function accept(): bool { return parent::hasChildren(); }
}
