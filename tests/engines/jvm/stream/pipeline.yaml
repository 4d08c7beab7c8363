version: 2
appName: Labels
basePackage: org.example.labels
platform: FUNCTION
transport: REST
messages:
  Order:
    fields:
      - {number: 1, name: note, type: string}
      - {number: 2, name: copies, type: int32}
  Label:
    fields:
      - {number: 1, name: text, type: string}
steps:
  - name: Print Labels
    cardinality: ONE_TO_MANY
    inputTypeName: Order
    outputTypeName: Label
