package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var groupVersion = schema.GroupVersion{Group: "bench.keelson.dev", Version: "v1"}

type Port struct {
	Name string `json:"name"`
	Port int32  `json:"port"`
}

type WidgetSpec struct {
	Ordinal  int64    `json:"ordinal"`
	Revision int64    `json:"revision"`
	Message  string   `json:"message"`
	Image    string   `json:"image"`
	Args     []string `json:"args"`
	Ports    []Port   `json:"ports"`
}

type WidgetStatus struct {
	Revision  int64  `json:"revision,omitempty"`
	ConfigMap string `json:"configMap,omitempty"`
	// Only the website mode sets these.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              WidgetSpec   `json:"spec"`
	Status            WidgetStatus `json:"status,omitempty"`
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

func (w *Widget) DeepCopyInto(out *Widget) {
	*out = *w
	w.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Args = slices.Clone(w.Spec.Args)
	out.Spec.Ports = slices.Clone(w.Spec.Ports)
	out.Status.Conditions = slices.Clone(w.Status.Conditions)
}

func (w *Widget) DeepCopyObject() runtime.Object {
	out := new(Widget)
	w.DeepCopyInto(out)
	return out
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	out := &WidgetList{TypeMeta: l.TypeMeta, Items: make([]Widget, len(l.Items))}
	l.ListMeta.DeepCopyInto(&out.ListMeta)
	for i := range l.Items {
		l.Items[i].DeepCopyInto(&out.Items[i])
	}
	return out
}
