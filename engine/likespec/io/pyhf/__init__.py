"""pyhf's workspaces and patchsets."""

from likespec.io.pyhf.workspace import is_workspace, workspace_document

__all__ = ["is_workspace", "workspace_document"]
