package rows

import "github.com/tamisdb/tamis"

// AppendChange appends an operation as a JSON line, with the fields of an exported row. For nil it has only the position.
func AppendChange(dst []byte, op *tamis.Op, position tamis.Position) []byte {
	switch {
	case op == nil:
		dst = append(dst, `{"op":"none"`...)
	case op.Kind == tamis.OpDeleteRange:
		dst = appendField(append(dst, `{"op":"delete_range",`...), "start", op.Range.Start, maxKeyStringBytes)
		dst = appendField(append(dst, ','), "end", op.Range.End, maxKeyStringBytes)
	case op.Kind == tamis.OpDelete:
		dst = appendField(append(dst, `{"op":"delete",`...), keyField, op.Key, maxKeyStringBytes)
	default:
		dst = appendRowFields(append(dst, `{"op":"put",`...), op.Key, op.Value, op.Expiry)
	}
	return append(appendString(append(dst, `,"position":`...), position.String()), "}\n"...)
}
