<?php
class PDO {
    const int PARAM_NULL = 0, PARAM_BOOL = 5, PARAM_INT = 1, PARAM_STR = 2, PARAM_LOB = 3, PARAM_STMT = 4;
    const int PARAM_INPUT_OUTPUT = 0x80000000, PARAM_STR_NATL = 0x40000000, PARAM_STR_CHAR = 0x20000000;
    const int PARAM_EVT_ALLOC = 0, PARAM_EVT_FREE = 1, PARAM_EVT_EXEC_PRE = 2, PARAM_EVT_EXEC_POST = 3;
    const int PARAM_EVT_FETCH_PRE = 4, PARAM_EVT_FETCH_POST = 5, PARAM_EVT_NORMALIZE = 6;
    const int FETCH_DEFAULT = 0, FETCH_LAZY = 1, FETCH_ASSOC = 2, FETCH_NUM = 3, FETCH_BOTH = 4, FETCH_OBJ = 5;
    const int FETCH_BOUND = 6, FETCH_COLUMN = 7, FETCH_CLASS = 8, FETCH_INTO = 9, FETCH_FUNC = 10, FETCH_GROUP = 32;
    const int FETCH_UNIQUE = 64, FETCH_KEY_PAIR = 12, FETCH_CLASSTYPE = 128, FETCH_SERIALIZE = 512;
    const int FETCH_PROPS_LATE = 256, FETCH_NAMED = 11;
    const int ATTR_AUTOCOMMIT = 0, ATTR_PREFETCH = 1, ATTR_TIMEOUT = 2, ATTR_ERRMODE = 3, ATTR_SERVER_VERSION = 4;
    const int ATTR_CLIENT_VERSION = 5, ATTR_SERVER_INFO = 6, ATTR_CONNECTION_STATUS = 7, ATTR_CASE = 8;
    const int ATTR_CURSOR_NAME = 9, ATTR_CURSOR = 10, ATTR_ORACLE_NULLS = 11, ATTR_PERSISTENT = 12;
    const int ATTR_STATEMENT_CLASS = 13, ATTR_FETCH_TABLE_NAMES = 14, ATTR_FETCH_CATALOG_NAMES = 15;
    const int ATTR_DRIVER_NAME = 16, ATTR_STRINGIFY_FETCHES = 17, ATTR_MAX_COLUMN_LEN = 18, ATTR_EMULATE_PREPARES = 20;
    const int ATTR_DEFAULT_FETCH_MODE = 19, ATTR_DEFAULT_STR_PARAM = 21;
    const int ERRMODE_SILENT = 0, ERRMODE_WARNING = 1, ERRMODE_EXCEPTION = 2;
    const int CASE_NATURAL = 0, CASE_LOWER = 2, CASE_UPPER = 1;
    const int NULL_NATURAL = 0, NULL_EMPTY_STRING = 1, NULL_TO_STRING = 2;
    const string ERR_NONE = '00000';
    const int FETCH_ORI_NEXT = 0, FETCH_ORI_PRIOR = 1, FETCH_ORI_FIRST = 2, FETCH_ORI_LAST = 3, FETCH_ORI_ABS = 4;
    const int FETCH_ORI_REL = 5;
    const int CURSOR_FWDONLY = 0, CURSOR_SCROLL = 1;

    #[Deprecated(message: 'use Pdo\Sqlite::DETERMINISTIC instead', since: '8.5')]
    const SQLITE_DETERMINISTIC = 2048;
    #[Deprecated(message: 'use Pdo\Sqlite::ATTR_OPEN_FLAGS instead', since: '8.5')]
    const SQLITE_ATTR_OPEN_FLAGS = 1000;
    #[Deprecated(message: 'use Pdo\Sqlite::OPEN_READONLY instead', since: '8.5')]
    const SQLITE_OPEN_READONLY = 1;
    #[Deprecated(message: 'use Pdo\Sqlite::OPEN_READWRITE instead', since: '8.5')]
    const SQLITE_OPEN_READWRITE = 2;
    #[Deprecated(message: 'use Pdo\Sqlite::OPEN_CREATE instead', since: '8.5')]
    const SQLITE_OPEN_CREATE = 4;
    #[Deprecated(message: 'use Pdo\Sqlite::ATTR_READONLY_STATEMENT instead', since: '8.5')]
    const SQLITE_ATTR_READONLY_STATEMENT = 1001;
    #[Deprecated(message: 'use Pdo\Sqlite::ATTR_EXTENDED_RESULT_CODES instead', since: '8.5')]
    const SQLITE_ATTR_EXTENDED_RESULT_CODES = 1002;
}
