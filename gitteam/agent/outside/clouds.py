"""Works out what Claude Code needs when the user has it call Bedrock, Vertex or Foundry."""

import os
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Cloud:
    switch: str
    """The variable that tells Claude Code to use this cloud."""
    variables: tuple[str, ...]
    """Patterns, in which `*` stands for any text."""
    folders: tuple[str, ...] = ()
    file_variables: tuple[str, ...] = ()
    """Variables that name more credential files."""
    hosts: tuple[str, ...]

    def paths(self) -> list[str]:
        return [*self.folders, *filter(None, map(os.environ.get, self.file_variables))]


def chosen_cloud() -> Cloud | None:
    for cloud in (_bedrock(), _vertex(), _foundry()):
        if os.environ.get(cloud.switch, "").lower() in ("1", "true", "yes", "on"):
            return cloud
    return None


def _bedrock() -> Cloud:
    # A profile in ~/.aws may name any region, for the model and for signing in.
    return Cloud(
        switch="CLAUDE_CODE_USE_BEDROCK",
        variables=("AWS_*", "ANTHROPIC_BEDROCK_*", "CLAUDE_CODE_SKIP_BEDROCK_AUTH"),
        folders=("~/.aws",),
        file_variables=(
            "AWS_CONFIG_FILE",
            "AWS_SHARED_CREDENTIALS_FILE",
            "AWS_WEB_IDENTITY_TOKEN_FILE",
        ),
        hosts=("*.amazonaws.com", "*.api.aws"),
    )


def _vertex() -> Cloud:
    return Cloud(
        switch="CLAUDE_CODE_USE_VERTEX",
        variables=(
            *("ANTHROPIC_VERTEX_*", "VERTEX_REGION_*", "CLAUDE_CODE_SKIP_VERTEX_AUTH"),
            *("CLOUD_ML_REGION", "GCLOUD_PROJECT", "GOOGLE_CLOUD_*"),
            "GOOGLE_APPLICATION_CREDENTIALS",
        ),
        folders=("~/.config/gcloud",),
        file_variables=("GOOGLE_APPLICATION_CREDENTIALS",),
        hosts=("*.googleapis.com",),
    )


def _foundry() -> Cloud:
    return Cloud(
        switch="CLAUDE_CODE_USE_FOUNDRY",
        variables=("ANTHROPIC_FOUNDRY_*", "AZURE_*", "CLAUDE_CODE_SKIP_FOUNDRY_AUTH"),
        hosts=("*.services.ai.azure.com", "login.microsoftonline.com"),
    )
