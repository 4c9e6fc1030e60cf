"""Every warning, worded once. Code tells warnings apart by their kind, and never by their words."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum

_ONLY_RATIOS = "no interval; for a verdict, save several runs in one folder and name the folder"
_ONE_AT_A_TIME = "so they were measured one at a time, which is less precise"


@dataclass(frozen=True)
class Notice:
    """A warning, as it is stored and as `notices` in the JSON has it."""

    kind: str
    """The kind is text, so that a stored notice still reads when its `Kind` has been removed."""
    message: str
    cases: tuple[str, ...] = ()
    """The cases are named in full. There are none if the warning is about the whole result."""

    def of(self, owner: str) -> "Notice":
        """Returns the notice with the name of the side or result that it is about."""
        return replace(self, message=f"{owner}: {self.message}")


class Kind(Enum):
    # Before and during a run.
    KEY_HIDDEN = "{name}= sets the argument of that name; for benchctl's own key, write run.{name}="
    UNLOADABLE = "cannot load {what}: {reason}"
    SIZES_DIFFER = "the size is {sizes}; set size= to compare across devices"
    SLOW_STARTS = "a new process for each trial will add about {seconds:.0f} s; isolation=round starts fewer"
    NESTED_RUN = "{device} is in use by {holder}; a run inside a workload does not wait"
    RESUMED_ELSEWHERE = "{folder} began in other circumstances, and its figures will mix both: {differences}"
    GPUS_HIDDEN = "the launcher hides this machine's GPUs; ask for one with its gpus_per_node or num_gpus"
    NO_DOCUMENT = "the suite's document was not written: {error}"
    NO_OWN_TABLE = "suite {suite} could not make its own table: {error}"

    # Suites that were written for pytest or asv.
    FILE_UNREAD = "{file} was not loaded, so any benchmarks in it are left out: {reason}"
    HELPER_IN_ASV_SUITE = "{name} in {file} is taken for a helper of the asv suite; to time it, name its file"
    OUTSIDE_ASV_SUITE = "{name} in {file} is not timed, as it lies in no asv suite; to time it, name its file"
    TESTS_UNREAD = (
        "any benchmarks in {file} need pytest, which is not installed; activate an environment that has it, "
        "or name one with --python"
    )
    OPTIONS_UNUSED = "benchctl times and stores benchmarks itself, so these have no effect: {options}"
    HASH_SEED_FIXED = (
        "a parameter depends on the hash seed, so all processes of its case have one seed, and the result "
        "holds for that seed; sort the set that it comes from"
    )
    PARAMETER_VARIES = (
        "a parameter differs from process to process, so they may not have done the same work, and they "
        "were given one hash seed; make its value in a set-up, from a parameter that stays the same"
    )
    LATE_TEARDOWN_FAILED = "a fixture of earlier tests failed in its teardown: {error}"

    # The sides of ab.
    SAME_SIDES = "A and B are the same, so this shows the machine's noise; set --a, --a-rev or --a-python"
    SAME_TREES = "no tracked file differs between A and B, so a ratio may show only the machine's noise"
    NOTHING_IMPORTED = (
        "{side} imported nothing from its revision, so the sides may have run the same code, and no case is "
        "called same: {file} is the working tree's on both{remedy}"
    )
    BENCHMARK_EDITED = (
        "{file} was edited as well as the code that it imports, so the sides may do different work; "
        "to run this one on both, add --benchmarks-from tree"
    )
    COMPILED_BENCHMARKS_EDITED = (
        "the revisions differ in {files}, and each has run its own benchmarks, so they may do different work"
    )
    HARNESS_FROM_TREE = (
        "{side} ran with the working tree's benchmark files, which differ from its own in {files}"
    )
    OWN_BENCHMARK_FILE = (
        "{side} cannot load the working tree's {file} ({reason}), "
        "so its own file served for the benchmarks that are unchanged"
    )
    OWN_DEPENDENCY = "the sides have different dependencies: {name} is {versions}"
    UNDECLARED_DEPENDENCY = (
        "{side} does not depend on {name} as another side does, but imported it from your environment, so "
        "no case is called same; to measure without it, uninstall it"
    )
    UNREAD_DEPENDENCIES = (
        "{files} differs between the sides and was not followed, so they have the same dependencies, and no "
        "case is called same; name the versions with --a-with, or an environment with --a-python"
    )
    BENCHMARKS_REMOVED = "the working tree lacks {names}, which {side} has"
    DATA_LEFT_OUT = (
        "the sides lack {paths}, which git ignores, since each gets a copy of at most {size} of such data; "
        "to use it all the same, name it by its absolute path"
    )
    NO_SUBMODULE = "{path} is empty in {side}, since no clone of that submodule here has its commit"
    UNBUILT = (
        "the build of {side} failed, but the project is pure Python, so its files are used as they are; "
        "to see why, add --build 'pip wheel --no-deps .'"
    )
    UNLIKE_DEFAULTS = (
        "{name} defaults to {a} in A and to {b} in B; "
        "if that changes the amount of work, set suite.grid.{name}="
    )

    # These say how a case was measured: what happened and where, the likely cause, and what to do.
    CAVEAT = "{text}"
    CACHED = "{name} is cached, so every call after the first timed a look-up"
    FIRST_CALL_ONLY = (
        "the first call took over ten times as long as later ones{where}, so verdicts go by first calls too, "
        "which is less precise; if the call uses up, changes or caches its input, undo that in {place}"
    )
    COSTLY_SET_UP = (
        "most of the time went on setting up{where}, which leaves few samples; move what the calls do not "
        "change into asv's setup_cache, or into a pytest fixture of wider scope"
    )
    UNNAMED_BACKEND = (
        "the workload uses {library}{where}, so benchctl waited for that and measured it; to say so "
        "yourself, add backend={name}"
    )
    TURNS_CHANGE_TIME = (
        "the sides disturb each other{where}: {side} took {ratio:.3g}x as long in turns as alone, which "
        "background work, child processes or shared files can cause; " + _ONE_AT_A_TIME
    )
    TURNS_FAIL = (
        "the sides disturb each other{where}: {side} failed in turns and not alone ({failure}); "
        + _ONE_AT_A_TIME
    )
    OUTPUTS_DIFFER = "the outputs differ{where}: {reason}; --check-outputs would fail that"
    OUTPUTS_UNKNOWN = "the outputs were not checked{where}: {reason}"
    NO_PROFILE = "a case has no profile: {reason}"
    NO_NATIVE_PROFILE = "the profile does not look into extension modules: {reason}"
    SEED_IGNORED = (
        "{name} returns the same inputs under every seed, so calls differed only by a factor; "
        "let it draw from a generator that it does not seed, or take an argument `seed`"
    )
    WEIGHTS_ADOPTED = "{name} draws other weights than the reference, so it was given the reference's"
    INPUTS_UNUSABLE = (
        "the reference fails or overflows on its inputs {changes}, so no side was checked on those"
    )
    LAZY = "a benchmark returns a {kind} without consuming it, so only the making of that is timed"
    FALLBACK = "not measured as asked{where}: {note}"
    MIXED_TIMERS = "the device timer worked for only some trials{where}; run again with timer=wall"
    IDLE_DEVICE = (
        "much of the device time is spent waiting between kernels{where}, and that timer lengthens those "
        "waits; use timer=wall, or capture a CUDA graph"
    )
    GETTING_FASTER = "calls were still getting faster{where}, as when caches or a JIT warm up; raise warmup="
    GETTING_SLOWER = (
        "calls kept getting slower{where}, as when each leaves state behind; undo that in {place}"
    )
    HIGH_SPREAD = (
        "times differ by over {share:.0%} between processes{where}, from other load or from memory layout"
        "{remedy}"
    )
    THROTTLED = (
        "the GPU lowered its clock{where} ({causes}), so times depend on what ran before; let it cool{remedy}"
    )
    BUSY = (
        "the machine was busy: calls waited for a core over {share:.0%} of the time{where}; stop other "
        "programs, or use no more threads than there are cores"
    )
    SHORT_ON_GPU = (
        "the call is too short for its timer{where}: launching and waiting are much of its wall time; "
        "{remedy}"
    )
    SHORT_ALONE = (
        "the call is too short for its timer{where}: it is timed singly, so the timer's own cost is much of "
        "the figure; give each call more work"
    )

    # bisect and history.
    OTHER_CASES = "the search followed {name}; {count} more changed too, and -k or --case chooses another"
    NO_STEP = (
        "the ends differ, but no one commit was confirmed; the change may be gradual, which history shows"
    )
    STEP_AMONG_BROKEN = "the step lies in one of {commits}, of which only the last builds and runs"
    ANOTHER_STEP = (
        "there is more than one step: {revisions} changes it by {ratio:.3f}x; bisect that range too"
    )
    CASE_DROPPED = "{name} was left out at {commits}: {reason}"
    COMMIT_SKIPPED = "{commit} was skipped: {reason}"
    STEPS_UNCONFIRMED = "a step before {commits} is neither confirmed nor ruled out; run its command again"
    HISTORY_UNLINKED = "{name} no longer runs before {commit}, so a change at that commit cannot be seen"

    # Stored results.
    NOT_UTF_8 = "{path} is not UTF-8, so it was read as Windows-1252; names may be misspelt"
    LAST_TRIAL_LOST = "{path} is cut off in line {line}, and that trial is lost"
    CUT_OFF = "{path} is cut off in line {line}, and whatever came after {case} is missing"
    NO_MANIFEST = "{folder} has no run.json, so its environment is unknown and it may be incomplete"
    RUN_INCOMPLETE = "the run in {folder} is incomplete: it holds {trials} finished trials"
    CASES_INCOMPLETE = RUN_INCOMPLETE + ", and {short} of its {planned} cases lack some or all of theirs"
    SWEEP_INCOMPLETE = "the sweep in {folder} is incomplete: it holds {jobs} of {planned} jobs"
    MIXED_MACHINES = "within {folder}, {differences}; a difference in time may come from that"
    MIXED_CODE = "the jobs in {folder} ran different code: {files} changed between them"
    EDITED = "{files} changed while {folder} was being measured, so its trials may be of two versions"
    FORMAT_NOTE = "{note}"
    LOOK_ALIKES = "{names} differ only in spelling, and count as separate cases"

    # Other tools' files.
    ONLY_SUMMARY = "{tool} saved only a summary of {which}, which gives " + _ONLY_RATIOS
    ONE_PROCESS = (
        "{tool} measured {which} in one process, whose samples are not independent and give " + _ONLY_RATIOS
    )
    NOT_TIME = "{tool} measured something other than time in {which}: {metrics}"
    ZERO_TIME = "{tool} gives a time of zero for {which}, which cannot be compared; time a longer run"
    DAMAGED_SAMPLES = "the samples of {case} are damaged or cut short, so only its median is used"
    FREQUENCY_SCALING = "CPU frequency scaling was on, which adds noise"

    # Comparisons.
    PAIRED_ACROSS = "cases are paired across {axes}"
    RENAMED = "cases are paired with {old!r} in A's names read as {new!r}"
    BENCHMARK_CHANGED = (
        "the code of the benchmark {name} changed between A and B, so its cases are not paired; "
        "to pair them all the same, add --ignore version"
    )
    DIFFERS = "the {what} differs: {a} in A, {b} in B"
    NO_PROBES = (
        "a side does not record how fast the machine itself was running, so a change may be the "
        "machine's; only measuring the sides in turns rules that out"
    )
    ALL_FAILED = "every case failed on a side, so nothing was compared"
    NOT_COMPARED = "{name} is not compared: {error}"

    @property
    def key(self) -> str:
        return self.name.lower()

    def __call__(self, cases: Iterable[str] = (), **values: object) -> Notice:
        return Notice(self.key, self.value.format(**values), tuple(cases))

    def matches(self, notice: Notice) -> bool:
        return notice.kind == self.key
