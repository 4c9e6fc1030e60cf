"""Checks out and builds each side's revision by the same steps, and gives all sides the same harness."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from benchctl.analysis.environment_diff import listed
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind
from benchctl.sides import git
from benchctl.sides.fallback import SharedHarness, Stage
from benchctl.sides.harness import Harness, Listing
from benchctl.sides.ignored import MOST_BYTES, IgnoredFiles, has_libraries, ignored_files, not_made_in
from benchctl.sides.installer import BuildFailed
from benchctl.sides.needs import Needs, needs_of
from benchctl.sides.origins import Origins
from benchctl.sides.preparation import Preparation
from benchctl.sides.revision import NO_BUILD, Revision
from benchctl.sides.side import Side
from benchctl.sides.working_tree import WorkingTree, lacking_error
from benchctl.spec.selection import selector
from benchctl.spec.targets import CallableTarget, CommandTarget, CompiledTarget


def sides_at_revisions(sides: Sequence[Side], preparation: Preparation) -> list[Side]:
    steps = _Steps(sides, preparation)
    steps.refuse_before_building()
    steps.build()
    steps.install_dependencies()
    steps.refuse_unbuilt_files()
    return steps.share_harness()


class _Steps:
    def __init__(self, sides: Sequence[Side], preparation: Preparation) -> None:
        self._preparation, self._tree = preparation, WorkingTree(preparation)
        self._in_place = {side.name: side for side in sides}
        commits = [
            side.spec.revision and git.commit_of(self._tree.root, side.spec.revision) for side in sides
        ]
        self._revisions = [
            Revision(side, commit, str(position), self._tree.homes_of(side), preparation)
            for position, (side, commit) in enumerate(zip(sides, commits, strict=True))
        ]
        self._ignored: IgnoredFiles = ignored_files(self._tree.root)
        self._listings: dict[object, Listing] = {}
        self._built_trees: dict[object, Revision] = {}

    def refuse_before_building(self) -> None:
        """A build may take minutes, so whatever can be refused without one is."""
        declared = [revision.needs() for revision in self._revisions]
        own_names = {name for revision in self._revisions for name in revision.own_names}
        for revision, needs in reversed(list(zip(self._revisions, declared, strict=True))):
            side = revision.side
            absent = needs.required.keys() - revision.project_environment.distributions.keys() - own_names
            may_get_more = (
                side.spec.requirements or side.spec.build_command or "PYTHONPATH" in side.spec.variables
            )
            others = [*declared, self._tree_needs(side)]
            lacking = [n for n in absent if all(other.statement(n) == needs.statement(n) for other in others)]
            if lacking and not may_get_more:
                raise lacking_error(side, sorted(lacking), "the project depends on")
            if self._tree.shares_harness(side) and side.target not in self._listings:
                listing = self._listings[side.target] = self._tree.listing_in_place(side)
                self._tree.refuse_unselected(side, listing)
                if not (absent or may_get_more):
                    self._tree.refuse_missing_modules(side, listing)

    def build(self) -> None:
        for revision in self._revisions:
            revision.build(self._harness(revision).files)
            if revision.failure and not self._preparation.on_failure:
                self._accept_unbuilt(revision)
        self._each(self._accept_unbuilt)

    def _accept_unbuilt(self, revision: Revision) -> None:
        """Lets a pure Python project run unbuilt if its build has failed, as it may without a network."""
        if not revision.failure:
            return
        if revision.side.spec.build_command:
            raise revision.failure
        is_compiled = any(has_libraries(other.snapshot) for other in self._revisions)
        if is_compiled or any(project.may_compile for other in self._revisions for project in other.projects):
            remedy = (
                "Mend that, or say how to build with --build CMD; --build true uses the files as they are"
            )
            raise BuildFailed(f"{revision.failure}\n{remedy}")
        if (notice := Kind.UNBUILT(side=revision.side.title)) not in revision.notices:
            revision.notices.append(notice)

    def install_dependencies(self) -> None:
        self._each(self._complete_environment)
        names = dict.fromkeys(name for revision in self._revisions for name in revision.own_dependencies)
        for name in names:
            versions = [
                f"{revision.version_of(name)} in {revision.side.title}" for revision in self._revisions
            ]
            self._revisions[0].notices.append(Kind.OWN_DEPENDENCY(name=name, versions=" and ".join(versions)))
        unread = [revision.needs().unread for revision in self._revisions]
        names = dict.fromkeys(name for files in unread for name in files)
        if changed := [
            name for name in names if any(files.get(name) != unread[0].get(name) for files in unread)
        ]:
            self._revisions[0].notices.append(Kind.UNREAD_DEPENDENCIES(files=listed(changed)))

    def _complete_environment(self, revision: Revision) -> None:
        needs = [other.needs() for other in self._revisions]
        # The project's environment stands for the working tree, whether or not that is a side.
        if all(other.commit for other in self._revisions):
            needs.append(self._tree_needs(revision.side))
        revision.complete_environment(needs, {name for other in self._revisions for name in other.own_names})
        self._ignored.give_data_to(revision.snapshot)

    def refuse_unbuilt_files(self) -> None:
        """Refuses to go on if the working tree has a compiled file that git ignores and no build has made.

        Every side would run a fallback in its place, so a change in that file's sources would go unseen.
        """
        if not self._revisions:
            return
        revision, ignored = self._revisions[-1], self._ignored
        if ignored.too_large:
            paths = listed([path.as_posix() for path in ignored.too_large])
            revision.notices.append(Kind.DATA_LEFT_OUT(paths=paths, size=f"{MOST_BYTES / 1e9:g} GB"))
        compiled = [
            *ignored.libraries,
            *(ignored.programs if isinstance(revision.side.target, CommandTarget) else ()),
        ]
        for other in self._revisions:
            compiled = not_made_in(other.snapshot, compiled)
        if not compiled or revision.side.spec.build_command == NO_BUILD:
            return
        if names := [file.as_posix() for file in not_made_in(self._built_tree(revision).snapshot, compiled)]:
            raise UsageError(
                f"the working tree has the compiled {listed(names)}, which git ignores and the build did not "
                "make, so the sides would run without it\n"
                "  Say how to build it with --build CMD, or remove it; --build true goes on without it"
            )

    def share_harness(self) -> list[Side]:
        for revision in self._revisions:
            listing = self._listings.get(self._in_place[revision.side.name].target)
            if listing and (listing.error or listing.failures):
                built = self._built_tree(revision)
                listing = self._tree.listing(built.side, built.snapshot.source, ("built", self._tree.state))
                self._tree.refuse_unselected(built.side, listing)
                self._listings[self._in_place[revision.side.name].target] = listing
        sides = [self._with_harness(revision) for revision in self._revisions]
        for side in sides[1:]:
            if side.origins and not self._preparation.on_failure:
                side.origins.baseline = sides[0].origins
        return sides

    def _with_harness(self, revision: Revision) -> Side:
        side, snapshot, in_place = revision.side, revision.snapshot, self._in_place[revision.side.name]
        harness, remedy = self._harness(revision), None
        if (
            side.file
            and side.file.is_relative_to(snapshot.source)
            and not (harness.files or side.file.is_file())
        ):
            harness = Harness(frozenset([side.file.relative_to(snapshot.source)]))
            remedy = ", since that revision lacks it; commit it first"
        listing = self._listings.get(in_place.target, Listing())
        name = side.target.name if isinstance(side.target, CallableTarget) else ""

        def list_benchmarks(stage: Stage) -> Listing:
            state = (
                snapshot.digest(),
                sorted(revision.own_dependencies),
                stage,
                stage != "own" and self._tree.state,
            )
            return self._tree.listing(side, snapshot.source, state)

        outcome = SharedHarness(harness, listing, self._tree.root, name, selector(side.spec.select)).give_to(
            snapshot, side.title, list_benchmarks
        )
        must_run_own_code = revision.commit and not side.spec.build_command
        origins = Origins(
            side.title,
            snapshot,
            revision.project_environment,
            revision.code_folders,
            {file for built in revision.built.values() for file in built.files()},
            harness.files,
            side.file,
            (remedy or self._remedy(in_place, harness)) if must_run_own_code else None,
            revision.undeclared,
        )
        return replace(
            side,
            origins=origins,
            known_notices=[*revision.notices, *outcome.notices],
            incomparable=outcome.incomparable,
            own_failures=outcome.own_failures,
        )

    def _remedy(self, side: Side, harness: Harness) -> str | None:
        """Returns None where the target is itself the revision's own code."""
        if isinstance(side.target, CompiledTarget):
            return None
        if isinstance(side.target, CallableTarget) and side.target.is_handed_over:
            return ", since it was handed over from Python"
        if side.file and not side.file.is_relative_to(self._tree.root):
            return ", since it lies outside the repository"
        if isinstance(side.target, CommandTarget):
            return "; name a program of the repository's, as in ./program"
        return (
            ", and the code under test belongs in another module" if harness.files or not side.file else None
        )

    def _harness(self, revision: Revision) -> Harness:
        side = self._in_place[revision.side.name]
        return self._tree.harness(side, self._listings.get(side.target, Listing()))

    def _tree_needs(self, side: Side) -> Needs:
        markers = self._preparation.project_environment(side).markers
        return needs_of(self._tree.root, self._tree.homes_of(side), self._tree.projects_of(side), {}, markers)

    def _built_tree(self, like: Revision) -> Revision:
        """Returns the working tree as a built side, which is made only if no side is that already."""
        side = self._in_place[like.side.name]
        for revision in self._revisions:
            if not revision.commit and self._in_place[revision.side.name].target == side.target:
                return revision
        if side.target not in self._built_trees:
            side = replace(side, spec=replace(side.spec, name="the working tree"))
            name = f"tree{len(self._built_trees)}"
            revision = Revision(side, None, name, self._tree.homes_of(side), self._preparation)
            revision.build(self._harness(like).files)
            self._accept_unbuilt(revision)
            revision.complete_environment([], revision.own_names)
            self._ignored.give_data_to(revision.snapshot)
            self._built_trees[side.target] = revision
        return self._built_trees[side.target]

    def _each(self, step: Callable[[Revision], None]) -> None:
        for revision in list(self._revisions):
            try:
                step(revision)
            except BuildFailed as failure:
                if not self._preparation.on_failure:
                    raise
                self._preparation.on_failure(revision.side, str(failure))
                self._revisions.remove(revision)
