"""A death by signal, as shells, debuggers, handlers and job runners report it."""

import re
from collections.abc import Iterator

from recrash.model.crash import Crash, Kind, NativeFrame
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Lines, Role, Weight, holding

_DESCRIPTIONS = {
    "segmentation fault": "SIGSEGV",
    "aborted": "SIGABRT",
    "abort trap": "SIGABRT",
    "abort": "SIGABRT",
    "iot instruction": "SIGABRT",
    "bus error": "SIGBUS",
    "illegal instruction": "SIGILL",
    "illegal hardware instruction": "SIGILL",
    "floating point exception": "SIGFPE",
    "floating-point exception": "SIGFPE",
    "trace/breakpoint trap": "SIGTRAP",
    "trace/bpt trap": "SIGTRAP",
    "trace trap": "SIGTRAP",
    "killed": "SIGKILL",
}
# As the C library translates them. A shell prints one on a line of its own.
_TRANSLATED = {
    word: signal
    for signal, words in {
        "SIGSEGV": "段错误|段錯誤|記憶體區段錯誤|程式記憶體區段錯誤|Speicherzugriffsfehler"
        "|Erreur de segmentation|Violación de segmento|Falha de segmentação|Errore di segmentazione"
        "|Ошибка сегментирования|Помилка адресування|セグメンテーション違反です"
        "|セグメンテーション違反|세그멘테이션 오류|세그먼테이션 오류|Naruszenie ochrony pamięci"
        "|Segmentatiefout|Parçalama arızası|Segmenteringsfel|Muistialueen ylitys"
        "|Szegmentálási hiba",
        "SIGABRT": "已放弃|已中止|中止しました|中止|Abgebrochen|Abandon|Abortado|Annullato"
        "|Аварийный останов|중지됨|Przerwane|Afgebroken|Avbruten",
        "SIGKILL": "已杀死|Getötet|Processus arrêté|Terminado (killed)|Убито|強制終了|죽었음|Ucciso"
        "|Morto|Unicestwiony",
        "SIGILL": "非法指令|不正な命令です|Ungültiger Maschinenbefehl|Instruction non permise"
        "|Instrucción ilegal|Instrução ilegal|Недопустимая инструкция|명령어가 잘못됨",
        "SIGBUS": "总线错误|バスエラー|Bus-Zugriffsfehler|Erreur du bus|Error del bus|Ошибка шины",
        "SIGFPE": "浮点数例外|浮動小数点例外|Gleitkomma-Ausnahme|Exception en point flottant",
    }.items()
    for word in words.split("|")
}
_EVERYDAY_WORDS = ("中止", "Abgebrochen", "Abandon", "Abortado", "Annullato", "Afgebroken", "Morto")
# What Windows and Mach call the same faults, so that one bug has one signature everywhere.
_OTHER_SYSTEMS = {
    "access violation": "SIGSEGV",
    "stack overflow": "SIGSEGV",
    "0xc0000005": "SIGSEGV",
    "0xc00000fd": "SIGSEGV",
    "0xc0000409": "SIGABRT",
    "0xc000001d": "SIGILL",
    "0xc0000094": "SIGFPE",
    "0xc0000006": "SIGBUS",
    "0x40000015": "SIGABRT",
    "0x80000003": "SIGTRAP",
    "int divide by zero": "SIGFPE",
    "exc_bad_access": "SIGSEGV",
    "exc_bad_instruction": "SIGILL",
    "exc_arithmetic": "SIGFPE",
    "exc_breakpoint": "SIGTRAP",
}
# Only the numbers on which Linux and macOS agree.
_NUMBERS = {4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 8: "SIGFPE", 9: "SIGKILL", 11: "SIGSEGV"}

_DESCRIBED = "|".join(_DESCRIPTIONS)
_CAPITALISED = "|".join(map(str.capitalize, _DESCRIPTIONS)).replace("bpt", "BPT")
_NAME = r"(?P<name>SIG(?:SEGV|ABRT|BUS|ILL|FPE|TRAP|KILL|SYS))"
_REPORTS = tuple(
    regex(pattern)
    for pattern in (
        rf"^(?P<name>(?!Abort$){_CAPITALISED})(?:: \d++)?(?: *+\(core dumped\).*| {{3}}.*)?$",
        rf"(?:line \d++: ++\d++|^\[\d++\][+-]? ++(?:\d++ )?) *+(?P<name>{_CAPITALISED})\b",
        rf"(?:^zsh:|^\[\d++\] ++(?:[+-] )?\d++) (?P<name>(?i:{_DESCRIBED}))(?: |$)",
        rf"^Termination Signal: ++(?P<name>{_CAPITALISED})",
        rf"(?P<name>{_CAPITALISED}) ++\(core dumped\)",
        rf"^g?make\S*+ \*\*\* \[.*\] (?P<name>{_CAPITALISED})",
        rf"(?:received|stopped with|terminated (?:with|by)|stop reason =|killed by|due to)"
        rf" signal:? {_NAME}",
        r"stop reason = (?P<name>EXC_(?:BAD_ACCESS|BAD_INSTRUCTION|ARITHMETIC|BREAKPOINT))",
        rf"^Exception Type: ++EXC_\w++ \({_NAME}",
        r"^Exception Type: ++(?P<name>EXC_\w++)",
        rf"\*\*\* {_NAME}\b.{{0,60}}? received ",
        rf"(?:\(interrupted by |\(|Caught |Fatal |Received )signal:? \d++[:, (]++{_NAME}",
        rf"^#\s++{_NAME} \(0x\w++\) at pc=",
        r"(?:exited on|Caught|Received|terminated by|with) signal (?P<number>\d{1,2})\b",
        rf"return code (?:Negsignal|<?Signals)\.{_NAME}",
        r"exited with return code -(?P<number>\d{1,2})\b",
        r"code=(?:dumped|killed), status=(?P<number>\d{1,2})/",
        r"(?:-1073\d{6}|3221\d{6}) ?[(（](?P<name>0[xX][cC]0000\w{3})[)）]",
        r"\b1[23]\d ?\((?:\S++ ){1,3}?\d{1,2}: ?" + _NAME,  # PyCharm, in any language
    )
)
_EXIT = regex(
    r"(?:Process (?:completed|finished) with|Job failed:|^\S++ exited with) (?:exit )?code"
    r" (-?\d{1,10}+)"
)
_WINDOWS_STATUS = regex(
    r"(?i)(?:(?:exit|return|error)(?:ed)?[ _]?(?:with )?(?:code|status)|exited with|code=)\W{0,4}"
    r"(-1073\d{6}|322[12]\d{6}|0xc0000[0-9a-f]{3})\b"
)
_NOTEBOOK = regex(
    r"(?i)\bkernel\b.{0,40}?\b(?:died|exited)\b.{0,30}?(?:exit ?)?code\W{1,3}(-?\d{1,10}+|\w++)"
)
KERNEL_DIED = Crash(Kind.EXIT, message="the notebook's kernel died")
_OUT_OF_MEMORY = regex(
    r"[Oo]ut of memory: Kill(?:ed)? process|Detected \d++ oom[-_]kill event|Reason: ++OOMKilled"
)
_ADDRESS = regex(r"(?:address[=:] ?|\(@|KERN_\w++ at )(0x[0-9a-f]{1,16}+)")
_IN_ANOTHER_LANGUAGE = regex(
    rf"(?:^|\d ++)({'|'.join(map(re.escape, _TRANSLATED))})"
    rf"(?: *+([(（].{{2,40}}[)）]).*| {{3}}.*)?$"
)
_KERNEL = regex(
    r"\[\d++\]:? (?:segfault at (?P<address>[0-9a-f]++)"
    r"|(?:trap )?(?P<trap>general protection|invalid opcode|divide error|int3)(?: fault)?)"
    r" ip[ :][0-9a-f]++ (?:.*? in (?P<module>[^\s\[]++)\[)?"
)
_TRAPS = {"invalid opcode": "SIGILL", "divide error": "SIGFPE", "int3": "SIGTRAP"}
_XDIST = regex(r"\[gw\d++\] node down: Not properly|[Ww]orker '?gw\d++'? crashed while running")
_NEEDLES = (
    *_TRANSLATED,
    *("segfault at", " ip:", "node down", "crashed while", "0xC0000", "0xc0000"),
    *("ignal", "SIG", "EXC_", "egmentation", "bort", "us error", "llegal", "loating", "race/"),
    *("trace trap", "illed", "IOT", "code", "oom", "Kill"),
    *("Code", "status", "exited with"),
)


def signal_named(text: str) -> str | None:
    key = text.lower().removeprefix("code ").rstrip(".")
    if re.fullmatch("SIG[A-Z]+", text):
        return text
    return _DESCRIPTIONS.get(key) or _OTHER_SYSTEMS.get(key)


def signal_within(text: str) -> str | None:
    """Return the first signal that is described in a text which two threads wrote at once."""
    found = re.search(_CAPITALISED, text)
    return signal_named(found[0]) if found else None


def signal_numbered(number: int) -> str | None:
    return _NUMBERS.get(number)


def windows_ending(status: int) -> Crash | None:
    """Return the crash that a Windows status code means, whether it is signed or unsigned."""
    code = f"{status & 0xFFFFFFFF:#x}"
    if kind := {"0xc0000374": Kind.MEMORY, "0xe06d7363": Kind.CPP_EXCEPTION}.get(code):
        return Crash(kind, message=f"code {code}")
    signal = _OTHER_SYSTEMS.get(code)
    return Crash(Kind.SIGNAL, signal=signal) if signal else None


def deaths(lines: Lines) -> Iterator[Finding]:
    for number, text in holding(lines, *_NEEDLES):
        text = text[:500]
        if _OUT_OF_MEMORY.search(text):
            crash = Crash(Kind.MEMORY, message="killed by the system: out of memory")
            yield Finding(Role.REASON, number, number + 1, crash)
        elif logged := _KERNEL.search(text):
            yield Finding(Role.DEATH, number, number + 1, _by_the_kernel(logged))
        elif _XDIST.search(text):
            crash = Crash(Kind.EXIT, message="a pytest-xdist worker ended during a test")
            yield Finding(Role.DEATH, number, number + 1, crash, Weight.HINT)
        elif signal := _reported(text) or _translated(text):
            address = _ADDRESS.search(" ".join(lines[number : number + 2]))
            fault = int(address[1], 16) if address and signal in ("SIGSEGV", "SIGBUS") else None
            crash = Crash(Kind.SIGNAL, signal=signal, fault_address=fault)
            yield Finding(Role.DEATH, number, number + 1, crash)
        elif ended := _by_its_exit_code(text):
            yield Finding(Role.DEATH, number, number + 1, ended, Weight.HINT)


def _by_its_exit_code(text: str) -> Crash | None:
    status = _WINDOWS_STATUS.search(text)
    if status and (crash := windows_ending(int(status[1], 0))):
        return crash
    kernel = _NOTEBOOK.search(text)
    if not (found := kernel or _EXIT.search(text)):
        return None
    if not re.fullmatch(r"-?[0-9]{1,10}", found[1]):  # VS Code prints `undefined` for a signal
        return KERNEL_DIED if kernel else None
    code = int(found[1])
    # A shell adds 128 to the signal, and Python negates it.
    signal = _NUMBERS.get(code - 128) or (_NUMBERS.get(-code) if kernel else None)
    crash = Crash(Kind.SIGNAL if signal else Kind.EXIT, signal=signal, exit_code=code)
    return crash if code else None


def _reported(text: str) -> str | None:
    if re.match(r"[\w.]*(?:Error|Exception): ", text):
        return None  # a parent's exception about its child
    for pattern in _REPORTS:
        if found := pattern.search(text):
            if "number" in pattern.groupindex:
                return _NUMBERS.get(int(found["number"]))
            return signal_named(found["name"])
    return None


def _translated(text: str) -> str | None:
    found = _IN_ANOTHER_LANGUAGE.search(text)
    is_from_a_shell = found and (found[2] or found[1] not in _EVERYDAY_WORDS)
    return _TRANSLATED[found[1]] if found and is_from_a_shell else None


def _by_the_kernel(logged: re.Match[str]) -> Crash:
    """Return the crash in the kernel's log line of a fault.

    The line's offset is left out: it is within one mapping, and so not the one that a stack gives.
    """
    frames = (NativeFrame(None, logged["module"]),) if logged["module"] else ()
    address = int(logged["address"], 16) if logged["address"] else None
    signal = _TRAPS.get(logged["trap"], "SIGSEGV")
    return Crash(Kind.SIGNAL, signal=signal, native_stack=frames, fault_address=address)
