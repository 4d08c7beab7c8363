version: 2
appName: Wholesale
basePackage: org.example.wholesale
transport: REST
platform: FUNCTION

messages:
  Line:
    fields:
      - {number: 1, name: sku, type: string}
      - {number: 2, name: warehouse, type: int32}
      - {number: 3, name: quantity, type: int32}
  Order:
    fields:
      - {number: 1, name: orderId, type: string}
      - {number: 2, name: fromAccount, type: string}
      - {number: 3, name: toAccount, type: string}
      - {number: 4, name: consignor, type: string}
      - {number: 5, name: consignee, type: string}
      - {number: 6, name: awaitingLabel, type: bool}
      - {number: 7, name: amount, type: decimal}
      - {number: 8, name: plan, type: string}
      - {number: 9, name: fromAddress, type: string}
      - {number: 10, name: isReturn, type: bool}
      - {number: 11, name: lines, type: Line, repeated: true}
  AcceptedOrder:
    fields:
      - {number: 1, name: orderId, type: string}
      - {number: 2, name: fromAccount, type: string}
      - {number: 3, name: toAccount, type: string}
      - {number: 4, name: consignor, type: string}
      - {number: 5, name: consignee, type: string}
      - {number: 6, name: awaitingLabel, type: bool}
      - {number: 7, name: amount, type: decimal}
      - {number: 8, name: plan, type: string}
      - {number: 9, name: fromAddress, type: string}
      - {number: 10, name: isReturn, type: bool}
      - {number: 11, name: lines, type: Line, repeated: true}
  Shipment:
    fields:
      - {number: 1, name: orderId, type: string}
      - {number: 2, name: fromAccount, type: string}
      - {number: 3, name: toAccount, type: string}
      - {number: 4, name: consignor, type: string}
      - {number: 5, name: consignee, type: string}
      - {number: 6, name: awaitingLabel, type: bool}
      - {number: 7, name: amount, type: decimal}
      - {number: 8, name: lines, type: Line, repeated: true}
      - {number: 9, name: units, type: int64}
  Settlement:
    fields:
      - {number: 1, name: orderId, type: string}
      - {number: 2, name: fromAccount, type: string}
      - {number: 3, name: toAccount, type: string}
      - {number: 4, name: amount, type: decimal}
      - {number: 5, name: fee, type: decimal}

steps:
  - name: Accept Order
    cardinality: ONE_TO_ONE
    inputTypeName: Order
    outputTypeName: AcceptedOrder
  - name: Plan Shipment
    cardinality: ONE_TO_ONE
    inputTypeName: AcceptedOrder
    outputTypeName: Shipment
  - name: Settle Shipment
    cardinality: ONE_TO_ONE
    inputTypeName: Shipment
    outputTypeName: Settlement
