"""Changes a branch's files directly, as a person with plain git could."""


def commit_on(branch, files):
    tip = branch.tip()
    commit = branch.commit_detached([tip] if tip else [], files, "By hand", "ada")
    assert branch.advance(tip, commit)
    return commit
