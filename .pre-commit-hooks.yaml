- id: likespec-validate
  name: likespec validate
  description: Check likespec specs and their data without fitting anything.
  entry: likespec validate --review
  language: python
  types: [yaml]
  files: ^specs/
